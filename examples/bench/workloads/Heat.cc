// The heat example's solver, from a plate in host memory to the result in host memory.

#include "Workloads.h"
#include "heat/Solver.h"
#include "heat/Stencil.h"
#include "peers/OpenCl.h"
#include "peers/Ways.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace bench {
namespace {

/// The job, with what a serial loop makes of it.
struct Plate {
    Plate(heat::Size size, std::uint64_t steps) : size(size), limits{0, steps}, start(size.cells()) {
        heat::draw_plate(size, start);
        end = start;
        outcome = heat::settle_serially(size, limits, end);
    }

    [[nodiscard]] bool ends_as(const heat::Outcome& reached, std::span<const float> cells) const {
        return reached == outcome && std::ranges::equal(cells, end);
    }

    heat::Size size;
    heat::Limits limits;
    std::vector<float> start;
    std::vector<float> end;
    heat::Outcome outcome;
};

class OnCeria final : public Problem {
public:
    OnCeria(Way& way, const Plate& plate)
        : plate_(plate),
          solver_(way.manager, way.where, plate.size, heat::strips_for(way.manager, way.where, plate.size)) {}

    void reset() override { solver_.restart(); }
    [[nodiscard]] bool solved() const override { return plate_.ends_as(outcome_, solver_.cells()); }

    void run() {
        outcome_ = solver_.settle(plate_.limits);
        const auto on_the_host = solver_.cells();
    }

private:
    const Plate& plate_;
    heat::Solver solver_;
    heat::Outcome outcome_;
};

/// The same kernels on one queue, from pinned memory, with every buffer and argument set beforehand.
class ByHand final : public Problem {
public:
    ByHand(const ceria::DeviceInfo& device, const Plate& plate)
        : plate_(plate), opencl_(device, "heat.cl", heat::kernel_options()) {
        const cl_buffer_region inner{row_bytes_, count_ * sizeof(float)};
        for (std::size_t side = 0; side < 2; ++side) {
            whole_[side] = opencl_.buffer(cells_.size() * sizeof(float));
            inner_[side] = whole_[side].createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &inner);
        }
        for (std::size_t side = 0; side < 2; ++side) {
            step_[side] = opencl_.kernel("heat_step");
            set_arguments(step_[side], whole_[side], inner_[1 - side], static_cast<cl_uint>(plate.size.width), count_);
        }
        set_arguments(test_, inner_[0], inner_[1], count_, largest_);
    }

    void reset() override { std::ranges::copy(plate_.start, cells_.begin()); }
    [[nodiscard]] bool solved() const override { return plate_.ends_as(outcome_, cells_); }

    void run() {
        write(queue_, whole_[0], std::span(cells_));
        for (const std::size_t edge : {std::size_t{0}, (plate_.size.height - 1) * row_bytes_}) {
            check(queue_.enqueueCopyBuffer(whole_[0], whole_[1], edge, edge, row_bytes_), "clEnqueueCopyBuffer");
        }
        const heat::Limits& limits = plate_.limits;
        outcome_ = {};
        do {
            const std::uint64_t next_test = std::min(outcome_.steps + heat::steps_a_test, limits.steps);
            for (; outcome_.steps < next_test; ++outcome_.steps) launch_over_plate(step_[outcome_.steps % 2]);
            check(queue_.enqueueFillBuffer(largest_, 0.0F, 0, sizeof(float)), "clEnqueueFillBuffer");
            launch_over_plate(test_);
            read(queue_, largest_, std::span(&outcome_.change, 1), CL_TRUE);
        } while (outcome_.change > limits.tolerance && outcome_.steps < limits.steps);
        read(queue_, whole_[outcome_.steps % 2], std::span(cells_), CL_TRUE);
    }

private:
    void launch_over_plate(const cl::Kernel& kernel) const {
        launch(queue_, kernel, heat::items_for(count_), heat::group_items);
    }

    const Plate& plate_;
    OpenCl opencl_;
    std::size_t row_bytes_ = plate_.size.width * sizeof(float);
    cl_uint count_ = static_cast<cl_uint>(plate_.size.width * (plate_.size.height - 2));
    std::pmr::vector<float> cells_ = std::pmr::vector<float>(plate_.size.cells(), &opencl_);
    cl::CommandQueue queue_ = opencl_.queue();
    std::array<cl::Buffer, 2> whole_;
    std::array<cl::Buffer, 2> inner_; ///< Without the top and bottom rows.
    cl::Buffer largest_ = opencl_.buffer(sizeof(float));
    std::array<cl::Kernel, 2> step_;
    cl::Kernel test_ = opencl_.kernel("heat_change");
    heat::Outcome outcome_;
};

} // namespace

Rows heat_ways(const Settings& settings) {
    const Plate plate({settings.size(4096, 256), settings.size(2048, 24)}, settings.size(200, 111));
    Ways ways;
    std::deque<OnCeria> solvers;
    std::vector<Contender> contenders;
    for (Way& way : ways) {
        heat::register_commands(way.manager);
        way.warm_up();
        OnCeria& solver = solvers.emplace_back(way, plate);
        contenders.push_back({way.name, &solver, 1, [&solver] { solver.run(); }});
    }
    ByHand by_hand(ways.device(), plate);
    contenders.push_back({by_hand_name, &by_hand, 1, [&] { by_hand.run(); }});

    Row row = ways.race(
        settings, fmt::format("{} steps of {} x {} cells", plate.outcome.steps, plate.size.width, plate.size.height),
        contenders);
    row.want_at_most(on_device, 1.1, by_hand_name, ways.on_gpu());
    return {row};
}

} // namespace bench
