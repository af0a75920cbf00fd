#include "peers/OpenClJobs.h"

#include "peers/OpenCl.h"

#include <memory>
#include <vector>

namespace bench {
namespace {

class JobQueue {
public:
    JobQueue(const ceria::DeviceInfo& device, Jobs& problem, JobKernel kernel)
        : problem_(problem), opencl_(device, kernel.file() + ".cl", kernel.option()), queue_(opencl_.queue()),
          kernel_(opencl_.kernel(kernel.name())), start_(opencl_.buffer(problem.start().size_bytes())) {
        write(queue_, start_, problem.start(), CL_TRUE);
        for (const JobGraph::Part& part : parts()) buffers_.push_back(opencl_.buffer(bytes(part.words)));
    }

    void restore() {
        for (std::size_t i = 0; i < buffers_.size(); ++i) {
            check(queue_.enqueueCopyBuffer(start_, buffers_[i], bytes(parts()[i].first), 0, bytes(parts()[i].words)),
                  "clEnqueueCopyBuffer");
        }
        finish(queue_);
    }

    void run() {
        for (const Job& job : problem_.graph().jobs) {
            set_arguments(kernel_, job.argument, buffers_[job.output], buffers_[job.left], buffers_[job.right]);
            check(clEnqueueNDRangeKernel(queue_(), kernel_(), job.global.dimensions, nullptr, job.global.sizes.data(),
                                         job.local.sizes.data(), 0, nullptr, nullptr),
                  "clEnqueueNDRangeKernel");
        }
        finish(queue_);
    }

    void download() {
        for (std::size_t i = 0; i < buffers_.size(); ++i)
            read(queue_, buffers_[i], problem_.result().subspan(parts()[i].first, parts()[i].words), CL_TRUE);
    }

private:
    static std::size_t bytes(std::size_t words) { return words * sizeof(std::uint32_t); }
    [[nodiscard]] const std::vector<JobGraph::Part>& parts() const { return problem_.graph().parts; }

    Jobs& problem_;
    OpenCl opencl_;
    cl::CommandQueue queue_;
    cl::Kernel kernel_;
    cl::Buffer start_;
    std::vector<cl::Buffer> buffers_;
};

} // namespace

Contender opencl_loop(const ceria::DeviceInfo& device, Jobs& problem) {
    const auto queue = std::make_shared<JobQueue>(device, problem, problem.graph().jobs.at(0).kernel);
    Contender contender{"raw OpenCL loop", &problem, problem.count(), [queue] { queue->run(); }};
    contender.before = [queue] { queue->restore(); };
    contender.after = [queue] { queue->download(); };
    return contender;
}

} // namespace bench
