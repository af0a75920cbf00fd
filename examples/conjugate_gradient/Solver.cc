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

Solver::Solver(ceria::TaskManager& manager, ceria::Where where, const Matrix& matrix,
               std::span<const std::uint32_t> cuts, Pace pace)
    : where_(where), pace_(pace), matrix_(matrix), starts_(manager.adopt(matrix.starts)),
      columns_(manager.adopt(matrix.columns)), values_(manager.adopt(matrix.values)),
      diagonal_(manager.adopt(matrix.diagonal)), x_(manager.allocate<double>(matrix.rows())),
      r_(manager.allocate<double>(matrix.rows())), p_(manager.allocate<double>(matrix.rows())),
      q_(manager.allocate<double>(matrix.rows())), state_(manager.allocate<State>(1)), pq_(manager.allocate<double>(1)),
      rr_and_rz_(manager.allocate<double>(2)), goes_on_(manager.allocate<std::uint32_t>(1)), tasks_(manager) {
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) blocks_.push_back({cuts[i], cuts[i + 1] - cuts[i]});
    iteration_ = manager.record([&] { spawn_iteration(); });
}

Outcome Solver::iterate(std::span<const double> b, const Limits& limits, const Watcher& watcher) {
    start(b, limits);
    const double first_rr = latest_.rr;
    while (latest_.status == Status::running) {
        advance(std::min(iterations_between_looks, latest_.iterations_left));
        if (watcher) watcher(iterations_so_far(), std::sqrt(latest_.rr / first_rr));
    }
    return outcome();
}

void Solver::advance(std::uint32_t iterations) {
    switch (pace_) {
    case Pace::replayed:
        for (std::uint32_t i = 0; i < iterations; ++i) iteration_.spawn();
        break;
    case Pace::spawned:
        for (std::uint32_t i = 0; i < iterations; ++i) spawn_iteration();
        break;
    case Pace::looped: iteration_.spawn_while(in(goes_on_), iterations); break;
    }
    tasks_.wait();
    latest_ = state_.read()[0];
}

Outcome Solver::outcome() const {
    Outcome outcome{latest_.status, iterations_so_far(), std::vector<double>(matrix_.rows())};
    const ceria::View<const double> x = x_.read();
    std::ranges::transform(x, outcome.x.begin(), [&](double value) { return static_cast<double>(value * scale_); });
    return outcome;
}

void Solver::start(std::span<const double> b, const Limits& limits) {
    scale_ = scale_of(b, matrix_.diagonal);
    most_iterations_ = limits.iterations;
    State state{
        .rr = 0, .rz = 0, .beta = 0, .goal_rr = 0, .iterations_left = limits.iterations, .status = Status::running};
    const ceria::View<double> x = x_.write();
    const ceria::View<double> r = r_.write();
    const ceria::View<double> p = p_.write();
    for (std::size_t row = 0; row < b.size(); ++row) {
        x[row] = 0;
        r[row] = static_cast<double>(b[row] / scale_);
        p[row] = r[row] / matrix_.diagonal[row];
        state.rr += r[row] * r[row];
        state.rz += r[row] * p[row];
    }
    state.goal_rr = limits.tolerance * limits.tolerance * state.rr;
    state_.write()[0] = latest_ = state;
    goes_on_.write()[0] = 1;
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
    tasks_.create_task(Conclude, inout(state_), inout(pq_), inout(rr_and_rz_), ceria::overwrite(goes_on_))
        .no_NDrange()
        .set_cpu(where_)
        .spawn();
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
