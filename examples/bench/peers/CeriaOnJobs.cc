#include "peers/CeriaOnJobs.h"

#include "Process.h"

#include <algorithm>
#include <vector>

namespace bench {
namespace {

/// The command of a job's kernel is the kernel's number, which is less than this.
constexpr unsigned restore_command = 1000;

} // namespace

CeriaOnJobs::CeriaOnJobs(Api api, const std::set<JobKernel>& kernels) : api_(api), device_(first_device(manager_)) {
    const auto path = [&](const std::string& file) {
        return own_executable().replace_filename(file + (api == Api::cuda ? ".cu" : ".cl"));
    };
    for (const JobKernel& kernel : kernels)
        manager_.gpu_register_task(kernel.number(), path(kernel.file()), kernel.name(), kernel.option());
    manager_.gpu_register_task(restore_command, path("bench_words"), "restore");
    manager_.warm_up();
}

std::string CeriaOnJobs::name() const {
    return api_ == Api::cuda ? "Ceria, CUDA" : "Ceria, OpenCL";
}

Contender CeriaOnJobs::spawned(Jobs& problem, const char* suffix) {
    const Words array = adopt_start(problem);
    return timed(suffix, problem, array, [this, &problem, array] { spawn(problem.graph(), array); });
}

Contender CeriaOnJobs::replayed(Jobs& problem) {
    const Words array = adopt_start(problem);
    const ceria::Recording recording = manager_.record([&] { spawn(problem.graph(), array); });
    Contender contender = timed(", replayed", problem, array, [recording] { recording.spawn(); });
    // The first replays prepare what the later ones reuse, such as a CUDA graph.
    for (int replay = 0; replay < 3; ++replay) contender.run();
    return contender;
}

CeriaOnJobs::Words CeriaOnJobs::adopt_start(Jobs& problem) {
    return manager_.adopt(std::vector(problem.start().begin(), problem.start().end()));
}

void CeriaOnJobs::spawn(const JobGraph& graph, const Words& array) {
    for (const Job& job : graph.jobs) {
        const auto range = [&](std::size_t part) { return array.slice(graph.parts[part].first, job.words); };
        manager_
            .create_task(job.kernel.number(), job.argument, ceria::inout(range(job.output)), ceria::in(range(job.left)),
                         ceria::in(range(job.right)))
            .NDrange(job.global, job.local)
            .set_cpu(ceria::gpu(0))
            .spawn();
    }
}

Contender CeriaOnJobs::timed(const char* suffix, Jobs& problem, const Words& array,
                             const std::function<void()>& start) {
    Contender contender{name() + suffix, &problem, problem.count(), [this, start] {
                            start();
                            manager_.wait_all();
                        }};
    // A kernel restores the array, which therefore stays where it is on the device.
    contender.before = [this, array, values = adopt_start(problem)] {
        const auto count = static_cast<std::uint32_t>(array.size());
        manager_.create_task(restore_command, count, ceria::overwrite(array), ceria::in(values))
            .NDrange({(count + local_items - 1) / local_items * local_items}, {local_items})
            .set_cpu(ceria::gpu(0))
            .spawn();
        manager_.wait_all();
        launches_before_ = manager_.stats().launches;
    };
    contender.after = [this, &problem, array, key = contender.name] {
        launches_[key] = static_cast<double>(manager_.stats().launches - launches_before_) / problem.count();
        const auto view = array.read();
        std::copy(view.begin(), view.end(), problem.result().begin());
    };
    return contender;
}

} // namespace bench
