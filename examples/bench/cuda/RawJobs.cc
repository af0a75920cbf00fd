#include "cuda/RawJobs.h"

#include "Process.h"

namespace bench {
namespace {

using ceria::check_cuda;

dim3 as_dim3(const ceria::Extent& extent) {
    const auto size = [&](std::size_t dimension) { return static_cast<unsigned>(extent.sizes.at(dimension)); };
    return {size(0), size(1), size(2)};
}

/// For each job, those of its inputs that some job writes. The others need no ordering.
std::vector<std::vector<std::size_t>> changing_inputs(const JobGraph& graph) {
    std::vector<bool> written(graph.parts.size());
    for (const Job& job : graph.jobs) written[job.output] = true;
    std::vector<std::vector<std::size_t>> all;
    for (const Job& job : graph.jobs) {
        std::vector<std::size_t>& inputs = all.emplace_back();
        for (const std::size_t part : {job.left, job.right}) {
            if (written[part]) inputs.push_back(part);
        }
    }
    return all;
}

} // namespace

RawJobs::RawJobs(const Card& card, Jobs& problem)
    : card_(card), problem_(problem), start_(problem.start().size()), array_(problem.start().size()) {
    card.upload(start_.data(), problem.start());
    card.wait();
    const auto address = [&](std::size_t part) { return array_.data() + problem.graph().parts[part].first; };
    for (const Job& job : problem.graph().jobs) {
        const dim3 items = as_dim3(job.global);
        const dim3 block = as_dim3(job.local);
        launches_.push_back({card.kernel(job.kernel.name(), job.kernel.file() + ".cu", job.kernel.option()),
                             {items.x / block.x, items.y / block.y, items.z / block.z},
                             block,
                             job.argument,
                             address(job.output),
                             address(job.left),
                             address(job.right)});
    }
}

Contender RawJobs::stream() {
    return timed(stream_name, [this] {
        for (Launch& launch : launches_) enqueue(launch, card_.stream());
        card_.wait();
    });
}

Contender RawJobs::graph() {
    cudaGraph_t made = nullptr;
    check_cuda(cudaGraphCreate(&made, 0), "cudaGraphCreate");
    const Owned<cudaGraph_t> graph(made, cudaGraphDestroy);
    std::vector<cudaGraphNode_t> nodes;
    for (const std::set<std::size_t>& earlier : problem_.graph().predecessors()) {
        std::vector<cudaGraphNode_t> after;
        after.reserve(earlier.size());
        for (const std::size_t job : earlier) after.push_back(nodes[job]);
        Launch& launch = launches_[nodes.size()];
        nodes.push_back(
            card_.add_node(made, after, launch.kernel, launch.grid, launch.block, launch.arguments().data()));
    }
    cudaGraphExec_t instance = nullptr;
    check_cuda(cudaGraphInstantiate(&instance, made, 0), "cudaGraphInstantiate");
    graph_.reset(instance);
    return timed(graph_name, [this] {
        check_cuda(cudaGraphLaunch(graph_.get(), card_.stream()), "cudaGraphLaunch");
        card_.wait();
    });
}

std::optional<Contender> RawJobs::stf() {
    const std::filesystem::path file = own_executable().replace_filename("cudastf_peer.so");
    if (!exists(file)) return std::nullopt;
    stf_.reset(Library(file).function<decltype(make_stf)>("make_stf")());

    Contender contender = timed(stf_name, [this, inputs = changing_inputs(problem_.graph())] {
        for (std::size_t job = 0; job < launches_.size(); ++job) {
            stf_->submit(problem_.graph().jobs[job].output, inputs[job],
                         [this, job](cudaStream_t stream) { enqueue(launches_[job], stream); });
        }
        stf_->wait();
    });
    // Each run gets a new context outside the timing, so that its tasks do not wait for events of the run before.
    contender.before = [this, restore = contender.before] {
        stf_->open(problem_.graph().parts.size());
        restore();
    };
    contender.after = [this, download = contender.after] {
        download();
        stf_->close();
    };
    return contender;
}

void RawJobs::enqueue(Launch& launch, cudaStream_t stream) const {
    card_.launch_on(stream, launch.kernel, launch.grid, launch.block, launch.arguments().data());
}

Contender RawJobs::timed(const char* name, const std::function<void()>& run) {
    Contender contender{name, &problem_, problem_.count(), run};
    contender.before = [this] {
        card_.copy(array_.data(), start_.data(), problem_.start().size_bytes(), cudaMemcpyDeviceToDevice);
        card_.wait();
    };
    contender.after = [this] {
        card_.download(problem_.result(), array_.data());
        card_.wait();
    };
    return contender;
}

} // namespace bench
