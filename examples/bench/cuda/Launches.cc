// Kernels so short that launching them is the cost. The raw loops have pinned memory, and everything made beforehand.

#include "Workloads.h"
#include "common/CardArray.h"
#include "cuda/Card.h"
#include "peers/CeriaOnDevice.h"
#include "workloads/Uniform.h"

#include <fmt/core.h>

namespace bench {
namespace {

using ceria::check_cuda;
using Words = example::CardArray<std::uint32_t>;

/// A chain of the same length as Ceria's, by hand.
class RawChain {
public:
    RawChain(ceria::TaskManager& manager, std::size_t steps) : card_(manager), problem_(steps, &card_) {}

    Contender stream() {
        return timed("raw stream", [this] { enqueue(); });
    }

    Contender graph() {
        check_cuda(cudaStreamBeginCapture(card_.stream(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
        enqueue();
        cudaGraph_t captured = nullptr;
        check_cuda(cudaStreamEndCapture(card_.stream(), &captured), "cudaStreamEndCapture");
        const Owned<cudaGraph_t> graph(captured, cudaGraphDestroy);
        cudaGraphExec_t made = nullptr;
        check_cuda(cudaGraphInstantiate(&made, captured, 0), "cudaGraphInstantiate");
        graph_.reset(made);
        return timed("raw graph",
                     [this] { check_cuda(cudaGraphLaunch(graph_.get(), card_.stream()), "cudaGraphLaunch"); });
    }

private:
    Contender timed(const char* name, const std::function<void()>& start) {
        return {name, &problem_, static_cast<double>(problem_.steps()), [this, start] {
                    start();
                    card_.wait();
                }};
    }

    void enqueue() {
        card_.upload(data_.data(), problem_.data());
        for (std::uint32_t step = 0; step < problem_.steps(); ++step)
            card_.launch(kernel_, local_items, data_.data(), step);
        card_.download(problem_.data(), data_.data());
    }

    Card card_;
    Chain problem_;
    Words data_{local_items};
    CUfunction kernel_ = card_.kernel("advance");
    Owned<cudaGraphExec_t> graph_{nullptr, cudaGraphExecDestroy};
};

} // namespace

extern "C" void cuda_chain(const Settings& settings, Rows& rows) {
    Chain problem(settings.size(4096, 64));
    CeriaOnDevice ceria("Ceria", {}, Api::cuda);
    RawChain raw(ceria.manager(), problem.steps());

    const auto add_row = [&](const char* how, const Contender& ours, const Contender& theirs) {
        Row& row = rows.emplace_back(Row{fmt::format("a chain of {} tiny CUDA kernels{}", problem.steps(), how),
                                         ceria.device().name, "us a task",
                                         race({ours, theirs}, settings.repeats, microseconds)});
        row.want_at_most(ours.name, 1.25, theirs.name);
    };
    add_row("", ceria.chain(problem), raw.stream());
    add_row(", replayed", ceria.replayed_chain(problem), raw.graph());
}

extern "C" void cuda_uniform(const Settings& settings, Rows& rows) {
    CeriaOnDevice cuda("Ceria", {}, Api::cuda);
    const Card card(cuda.manager());
    Slices problem(Slices::Shape::uniform, uniform_task_count(settings));
    const Words array(problem.expected().size());
    card.upload(array.data(), problem.expected());
    card.wait();

    const auto raw_loop = [&, kernel = card.kernel("blend3")] {
        std::uint32_t* const words = array.data();
        for (const Slices::Task& task : problem.tasks())
            card.launch(kernel, task.words, task.words, words + task.output, words + Slices::left,
                        words + Slices::right);
        card.wait();
    };
    Contender raw{"raw stream", &problem, static_cast<double>(problem.tasks().size()), raw_loop};
    raw.after = [&] {
        card.download(problem.result(), array.data());
        card.wait();
    };

    const auto add_row = [&](CeriaOnDevice& ceria, std::string_view language) {
        Row& row = rows.emplace_back(race_on_slices(settings, ceria, language, {raw}));
        row.want_as_fast("Ceria", 10, raw.name);
        row.notes.emplace_back("the raw stream makes one CUDA launch a task");
    };
    add_row(cuda, "CUDA");
    if (!cuda.device().has_backend("OpenCL")) return;
    // A manager that has used both back ends works otherwise than one that uses only OpenCL.
    CeriaOnDevice opencl;
    add_row(opencl, "OpenCL");
}

extern "C" void cuda_small(const Settings& settings, Rows& rows) {
    Transform problem(settings.size(8192, 64), 4096);
    CeriaOnDevice ceria("Ceria", {}, Api::cuda);
    Card card(ceria.manager());
    Transform pinned(problem.pieces(), problem.piece_bytes(), &card);
    const Words input(pinned.piece_items());
    const Words output(pinned.piece_items());

    const auto raw_loop = [&, kernel = card.kernel("transform")] {
        for (std::size_t piece = 0; piece < pinned.pieces(); ++piece) {
            card.upload(input.data(), pinned.input(piece));
            card.launch(kernel, pinned.piece_items(), input.data(), output.data());
            card.download(pinned.output(piece), output.data());
        }
        card.wait();
    };
    const Contender raw{"raw stream", &pinned, static_cast<double>(pinned.pieces()), raw_loop};
    Row& row =
        rows.emplace_back(Row{fmt::format("{} CUDA tasks, 4 KiB in and out", problem.pieces()), ceria.device().name,
                              "us a task", race({ceria.pieces(problem), raw}, settings.repeats, microseconds)});
    row.want_as_fast("Ceria", 10, raw.name);
    row.notes.emplace_back("Ceria's ranges are ordinary memory; the raw copies use pinned memory");
}

} // namespace bench
