#include "Solver.h"

#include <algorithm>
#include <cmath>

namespace conjugate_gradient {
namespace {

using ceria::in;
using ceria::inout;

/// The host waits for the workers only once in so many iterations.
constexpr std::uint32_t iterations_between_looks = 16;

/// What to divide b by so that (r · r) (r · z) starts at 1. Then neither leaves the range of a double, whatever the
/// units of A and b.
long double scale_of(std::span<const double> b, std::span<const double> diagonal) {
    long double rr = 0;
    long double rz = 0;
    for (std::size_t row = 0; row < b.size(); ++row) {
        const long double square = static_cast<long double>(b[row]) * b[row];
        rr += square;
        rz += square / diagonal[row];
    }
    return std::exp2(std::round(std::log2(rr * rz) / 4)); // A power of two changes no digit.
}

} // namespace

Solver::Solver(ceria::TaskManager& manager, ceria::Where where, const Matrix& matrix, std::size_t blocks)
    : where_(where), matrix_(matrix), starts_(manager.adopt(matrix.starts)), columns_(manager.adopt(matrix.columns)),
      values_(manager.adopt(matrix.values)), diagonal_(manager.adopt(matrix.diagonal)),
      x_(manager.allocate<double>(matrix.rows())), r_(manager.allocate<double>(matrix.rows())),
      p_(manager.allocate<double>(matrix.rows())), q_(manager.allocate<double>(matrix.rows())),
      state_(manager.allocate<State>(1)), pq_(manager.allocate<double>(1)), rr_and_rz_(manager.allocate<double>(2)),
      tasks_(manager) {
    const std::vector<std::uint32_t> cuts = cut_rows(matrix, blocks);
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) blocks_.push_back({cuts[i], cuts[i + 1] - cuts[i]});
    iteration_ = manager.record([&] { spawn_iteration(); });
}

Outcome Solver::iterate(std::span<const double> b, const Limits& limits, const Watcher& watcher) {
    const long double scale = scale_of(b, matrix_.diagonal);
    State state = start(b, scale, limits);
    const double first_rr = state.rr;
    while (state.status == Status::running) {
        for (std::uint32_t i = 0; i < std::min(iterations_between_looks, state.iterations_left); ++i)
            iteration_.spawn();
        tasks_.wait();
        state = state_.read()[0];
        if (watcher) watcher(limits.iterations - state.iterations_left, std::sqrt(state.rr / first_rr));
    }

    Outcome outcome{state.status, limits.iterations - state.iterations_left, std::vector<double>(b.size())};
    const ceria::View<const double> x = x_.read();
    std::ranges::transform(x, outcome.x.begin(), [&](double value) { return static_cast<double>(value * scale); });
    return outcome;
}

/// Sets the Buffers up for the first iteration, and returns its state.
State Solver::start(std::span<const double> b, long double scale, const Limits& limits) {
    State state{
        .rr = 0, .rz = 0, .beta = 0, .goal_rr = 0, .iterations_left = limits.iterations, .status = Status::running};
    const ceria::View<double> x = x_.write();
    const ceria::View<double> r = r_.write();
    const ceria::View<double> p = p_.write();
    for (std::size_t row = 0; row < b.size(); ++row) {
        x[row] = 0;
        r[row] = static_cast<double>(b[row] / scale);
        p[row] = r[row] / matrix_.diagonal[row];
        state.rr += r[row] * r[row];
        state.rz += r[row] * p[row];
    }
    state.goal_rr = limits.tolerance * limits.tolerance * state.rr;
    state_.write()[0] = state;
    return state;
}

// No scalar passes through the host, so every iteration is the same tasks on the same ranges.
void Solver::spawn_iteration() {
    for (const RowBlock& block : blocks_) {
        const std::uint32_t first_entry = matrix_.starts[block.first];
        const std::uint32_t entries = matrix_.starts[block.first + block.rows] - first_entry;
        spawn_on_rows(
            tasks_.create_task(Multiply, block.first, block.rows, in(starts_.slice(block.first, block.rows + 1)),
                               in(columns_.slice(first_entry, entries)), in(values_.slice(first_entry, entries)),
                               in(p_), ceria::overwrite(block.of(q_)), ceria::reduce(pq_, std::plus{}, 0)),
            block);
    }
    for (const RowBlock& block : blocks_) {
        spawn_on_rows(tasks_.create_task(Advance, block.rows, in(state_), in(pq_), in(block.of(diagonal_)),
                                         in(block.of(p_)), in(block.of(q_)), inout(block.of(x_)), inout(block.of(r_)),
                                         ceria::reduce(rr_and_rz_, std::plus{}, 0)),
                      block);
    }
    tasks_.create_task(Conclude, inout(state_), inout(pq_), inout(rr_and_rz_)).no_NDrange().set_cpu(where_).spawn();
    for (const RowBlock& block : blocks_) {
        spawn_on_rows(tasks_.create_task(Turn, block.rows, in(state_), in(block.of(diagonal_)), in(block.of(r_)),
                                         inout(block.of(p_))),
                      block);
    }
}

void Solver::spawn_on_rows(ceria::HTask task, const RowBlock& block) const {
    const std::size_t groups = (block.rows + group_items - 1) / group_items;
    task.NDrange({groups * group_items}, {group_items}).set_cpu(where_).spawn();
}

} // namespace conjugate_gradient
