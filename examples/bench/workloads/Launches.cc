// Workloads whose kernels are so short that launching them is the cost.

#include "Workloads.h"
#include "peers/CeriaOnDevice.h"
#include "peers/Cerium.h"
#include "peers/OpenCl.h"
#include "peers/StarPu.h"

#include <fmt/core.h>

namespace bench {
namespace {

/// A kernel with no data leaves no result, so its launches are counted.
class Launched final : public Problem {
public:
    Launched(std::uint64_t wanted, std::function<std::uint64_t()> count) : wanted_(wanted), count_(std::move(count)) {}

    void reset() override { before_ = count_(); }
    [[nodiscard]] bool solved() const override { return count_() - before_ == wanted_; }

private:
    std::uint64_t wanted_;
    std::function<std::uint64_t()> count_;
    std::uint64_t before_ = 0;
};

/// Hand-written loops over the steps of a chain, on one queue with everything made beforehand.
class RawChain {
public:
    RawChain(const OpenCl& opencl, Chain& problem)
        : problem_(problem), queue_(opencl.queue()), buffer_(opencl.buffer(problem.data().size_bytes())),
          kernel_(opencl.kernel("advance")) {
        set_arguments(kernel_, buffer_);
    }

    void upload() { write(queue_, buffer_, problem_.data()); }
    void download() { read(queue_, buffer_, problem_.data()); }
    void wait() { finish(queue_); }

    void step(std::uint32_t index) {
        check(kernel_.setArg(1, index), "clSetKernelArg");
        launch(queue_, kernel_, local_items, local_items);
    }

private:
    Chain& problem_;
    cl::CommandQueue queue_;
    cl::Buffer buffer_;
    cl::Kernel kernel_;
};

} // namespace

Rows small_tasks(const Settings& settings) {
    Transform problem(settings.size(8192, 64), 4096);
    CeriaOnDevice ceria;
    ceria::Config no_fusion;
    no_fusion.fuse = false;
    CeriaOnDevice unfused("Ceria, fuse off", no_fusion);
    const OpenCl opencl(ceria.device());
    const auto starpu = StarPuOnDevice::open(ceria.device());

    std::vector contenders{ceria.pieces(problem), unfused.pieces(problem), ceriums_way(opencl, problem)};
    if (starpu) contenders.push_back(starpu->pieces(problem));

    Row row{fmt::format("{} tasks, 4 KiB in and out, ordinary memory", problem.pieces()), ceria.device().name,
            "us a task", race(contenders, settings.repeats, microseconds)};
    row.want_as_fast("Ceria", ceria.on_gpu() ? 25 : 10, ceriums_way_name);
    row.want_as_fast("Ceria", 50, "StarPU", ceria.on_gpu());
    row.want_as_fast("Ceria, fuse off", 5, ceriums_way_name, ceria.on_gpu());
    if (!starpu) row.notes.emplace_back(no_starpu);
    return {row};
}

Rows kernel_chain(const Settings& settings) {
    Chain problem(settings.size(4096, 64));
    CeriaOnDevice ceria;
    const OpenCl opencl(ceria.device());
    const auto starpu = StarPuOnDevice::open(ceria.device());
    RawChain raw(opencl, problem);

    const auto raw_loop = [&] {
        raw.upload();
        for (std::uint32_t step = 0; step < problem.steps(); ++step) raw.step(step);
        raw.download();
        raw.wait();
    };
    std::vector<Contender> contenders{ceria.chain(problem),
                                      ceria.replayed_chain(problem),
                                      {"raw launch loop", &problem, static_cast<double>(problem.steps()), raw_loop}};
    if (starpu) contenders.push_back(starpu->chain(problem));

    Row row{fmt::format("a chain of {} tiny kernels", problem.steps()), ceria.device().name, "us a task",
            race(contenders, settings.repeats, microseconds)};
    for (const char* name : {"Ceria", "Ceria, replayed"})
        row.want_at_most(name, 1.25, "raw launch loop", ceria.on_gpu());
    if (!starpu) row.notes.emplace_back(no_starpu);
    return {row};
}

Rows round_trip(const Settings& settings) {
    Chain problem(settings.size(2000, 20));
    CeriaOnDevice ceria;
    OpenCl opencl(ceria.device());
    Chain pinned(problem.steps(), &opencl);
    RawChain raw(opencl, pinned);
    Launched launched(problem.steps(), [&] { return ceria.manager().stats().launches; });

    const auto each_step = [&](const char* name, Problem& checked, auto trip) {
        return Contender{name, &checked, static_cast<double>(problem.steps()), [&problem, trip] {
                             for (std::uint32_t step = 0; step < problem.steps(); ++step) trip(step);
                         }};
    };
    const Contender no_data = each_step("Ceria, no data", launched, [&](std::uint32_t step) {
        ceria::HTask task = ceria.manager().create_task(Kernel::nothing, step);
        task.NDrange({local_items}, {local_items}).set_cpu(ceria::gpu(0)).spawn().wait();
    });
    const Contender with_data =
        each_step("Ceria, 1 KiB inout", problem, [&](std::uint32_t step) { ceria.advance(problem, step).wait(); });

    // Its data is moved outside the timing, and is there so that the launches can be checked.
    Contender raw_launch = each_step("raw launch, finish", pinned, [&](std::uint32_t step) {
        raw.step(step);
        raw.wait();
    });
    raw_launch.before = [&] {
        raw.upload();
        raw.wait();
    };
    raw_launch.after = [&] {
        raw.download();
        raw.wait();
    };
    const Contender raw_copies = each_step("raw write, launch, read", pinned, [&](std::uint32_t step) {
        raw.upload();
        raw.step(step);
        raw.download();
        raw.wait();
    });

    Row row{"spawn one task and wait", ceria.device().name, "us a task",
            race({no_data, with_data, raw_launch, raw_copies}, settings.repeats, microseconds)};
    row.want_at_most(no_data.name, 2, raw_launch.name, ceria.on_gpu());
    row.want_at_most(with_data.name, 2, raw_launch.name, ceria.on_gpu());
    row.want_at_most(with_data.name, 1.2, raw_copies.name, ceria.on_gpu());
    row.notes.emplace_back("Ceria's range is ordinary memory; the raw copies use pinned memory");
    return {row};
}

} // namespace bench
