#include "problems/Graphs.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace bench {

void number(std::span<Cell> cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i].value = (i + 1) * 0x9e3779b97f4a7c15;
}

Updates::Updates(Shape shape, std::size_t tasks)
    : shape_(shape), targets_(tasks), cells_(shape == Shape::chained ? 1 : tasks), expected_(cells_.size()) {
    if (shape != Shape::chained) std::iota(targets_.begin(), targets_.end(), 0);
    if (shape == Shape::shuffled) std::shuffle(targets_.begin(), targets_.end(), std::mt19937_64(tasks));
    number(expected_);
    for (std::size_t task = 0; task < tasks; ++task) update(expected_[targets_[task]], task);
}

void Updates::reset() {
    number(cells_);
}

// Never inlined, so that the timed serial loop and every runtime run the very same instructions.
[[gnu::noinline]] std::uint64_t relax(std::uint64_t sum_of_neighbours, std::uint64_t rounds) {
    std::uint64_t value = sum_of_neighbours;
    for (std::uint64_t round = 0; round < rounds; ++round) value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9 + 1;
    return value;
}

Stencil::Stencil(std::size_t width, std::size_t steps, std::uint64_t rounds)
    : width_(width), steps_(steps), rounds_(rounds), cells_((steps + 1) * width) {
    number(cells_);
    for (std::size_t index = 0; index < tasks(); ++index) run(task(index));
    expected_ = cells_;
}

void Stencil::reset() {
    number(cells_);
}

Stencil::Task Stencil::task(std::size_t index) const {
    const std::size_t column = index % width_;
    return {column == 0 ? index : index - 1, column == width_ - 1 ? index : index + 1, index + width_};
}

void Stencil::run(const Task& task) {
    std::uint64_t sum = 0;
    for (std::size_t i = task.first; i <= task.last; ++i) sum += cells_[i].value;
    cells_[task.output].value = relax(sum + task.output, rounds_);
}

Wavefront::Wavefront(std::size_t side) : side_(side), cells_((side + 1) * (side + 1)) {
    number(cells_);
    for_each_task([](const Task& task) { run(task.above, task.left, task.own); });
    expected_ = cells_;
}

void Wavefront::reset() {
    number(cells_);
}

} // namespace bench
