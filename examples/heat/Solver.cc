#include "Solver.h"

#include "Stencil.h"

#include <algorithm>
#include <memory_resource>
#include <utility>

namespace heat {
namespace {

static_assert(steps_a_test % 2 == 0, "A replay must leave the Buffers in the roles that it found them in.");

/// A recording holds all its tasks in memory at once.
constexpr std::size_t most_recorded_strips = 64;

/// The Buffer owns its array, so the cells come back to the host only when they are read or evicted.
ceria::Buffer<float> make_cells(ceria::TaskManager& manager, ceria::Where where, Size size) {
    // Asking for pinned memory opens the device.
    auto* const memory = where == ceria::CPU_ANY ? std::pmr::new_delete_resource() : manager.pinned_memory();
    return manager.adopt(std::pmr::vector<float>(size.cells(), memory));
}

} // namespace

std::size_t strips_for(const ceria::TaskManager& manager, ceria::Where where, Size size) {
    if (where == ceria::CPU_ANY) return 1;
    const std::vector<ceria::DeviceInfo> devices = manager.devices();
    std::size_t strips = 1;
    for (const ceria::DeviceInfo& device : devices) {
        const std::uint64_t limit = ceria::Config{}.device_memory;
        const std::uint64_t budget = limit == 0 ? device.memory : std::min(limit, device.memory);
        strips = std::max(strips, 16 * size.cells() * sizeof(float) / budget + 1);
    }
    const std::size_t sharers = std::max<std::size_t>(devices.size(), 1);
    return (strips + sharers - 1) / sharers * sharers;
}

Solver::Solver(ceria::TaskManager& manager, ceria::Where where, Size size, std::size_t strips)
    : manager_(manager), size_(size), now_(make_cells(manager, where, size)), other_(make_cells(manager, where, size)) {
    const std::size_t rows = size.height - 2;
    const std::size_t devices = where == ceria::GPU_ANY ? manager.devices().size() : 0;
    strips = std::min(strips, rows);
    for (std::size_t i = 0; i < strips; ++i) {
        const std::size_t first = rows * i / strips;
        const std::size_t end = rows * (i + 1) / strips;
        strips_.push_back({(first + 1) * size.width, static_cast<std::uint32_t>((end - first) * size.width),
                           devices == 0 ? where : ceria::gpu(static_cast<std::int32_t>(i * devices / strips))});
    }
    restart();
}

void Solver::restart() {
    const ceria::View<float> now = now_.write();
    draw_plate(size_, now);
    std::ranges::copy(now, other_.write().begin()); // For the top and bottom edges, which no step writes.
}

Outcome Solver::settle(const Limits& limits, const std::function<void(const Outcome&)>& tested) {
    Outcome outcome;
    ceria::TaskGroup tasks(manager_);
    ceria::Recording round; // The steps between two tests. On one CUDA card it becomes a graph.
    do {
        const std::uint64_t steps = std::min(steps_a_test, limits.steps - outcome.steps);
        if (steps == steps_a_test && round.size() != 0) {
            round.spawn();
        } else {
            spawn_steps(tasks, steps);
        }
        outcome = {outcome.steps + steps, 0};
        spawn_test(tasks, outcome.change);
        // The workers are busy with the first round meanwhile. A recording pays from its second replay on.
        if (outcome.steps == steps_a_test && limits.steps >= 3 * steps_a_test &&
            strips_.size() <= most_recorded_strips) {
            round = manager_.record([&] { spawn_steps(tasks, steps_a_test); });
        }
        tasks.wait();
        if (tested) tested(outcome);
    } while (outcome.change > limits.tolerance && outcome.steps < limits.steps);
    return outcome;
}

void Solver::spawn_steps(ceria::TaskGroup& tasks, std::uint64_t steps) {
    for (std::uint64_t step = 0; step < steps; ++step) spawn_step(tasks);
}

// A strip reads one row of each neighbour. Those halos are all that moves between devices.
void Solver::spawn_step(ceria::TaskGroup& tasks) {
    const auto width = static_cast<std::uint32_t>(size_.width);
    for (const Strip& strip : strips_) {
        tasks
            .create_task(Step, ceria::in(now_.slice(strip.first - width, strip.count + 2 * width)),
                         ceria::overwrite(other_.slice(strip.first, strip.count)), width, strip.count)
            .NDrange({items_for(strip.count)}, {group_items})
            .set_cpu(strip.where)
            .spawn();
    }
    std::swap(now_, other_);
}

void Solver::spawn_test(ceria::TaskGroup& tasks, float& change) const {
    for (const Strip& strip : strips_) {
        tasks
            .create_task(Change, ceria::in(other_.slice(strip.first, strip.count)),
                         ceria::in(now_.slice(strip.first, strip.count)), strip.count,
                         ceria::reduce(change, std::ranges::max, 0))
            .NDrange({items_for(strip.count)}, {group_items})
            .set_cpu(strip.where)
            .spawn();
    }
}

} // namespace heat
