#include "Commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

namespace conjugate_gradient {
namespace {

void multiply_on_cpu(const ceria::Block& block, std::uint32_t first, std::uint32_t rows,
                     std::span<const std::uint32_t> starts, std::span<const std::uint32_t> columns,
                     std::span<const double> values, std::span<const double> p, std::span<double> q, double& pq) {
    double sum = 0;
    for (std::size_t row = block.begin(); row < std::min<std::size_t>(block.end(), rows); ++row) {
        double product = 0;
        for (std::uint32_t i = starts[row] - starts[0]; i < starts[row + 1] - starts[0]; ++i) {
            product += values[i] * p[columns[i]];
        }
        q[row] = product;
        sum += p[first + row] * product;
    }
    pq = sum;
}

void advance_on_cpu(const ceria::Block& block, std::uint32_t rows, const State& state, const double& pq,
                    std::span<const double> diagonal, std::span<const double> p, std::span<const double> q,
                    std::span<double> x, std::span<double> r, std::span<double> rr_and_rz) {
    if (state.status != Status::running || !(pq > 0)) return;
    const double alpha = state.rz / pq;
    double rr = 0;
    double rz = 0;
    for (std::size_t row = block.begin(); row < std::min<std::size_t>(block.end(), rows); ++row) {
        x[row] += alpha * p[row];
        r[row] -= alpha * q[row];
        rr += r[row] * r[row];
        rz += r[row] * (r[row] / diagonal[row]);
    }
    rr_and_rz[0] = rr;
    rr_and_rz[1] = rz;
}

Status status_after(const State& state, double pq) {
    if (pq <= 0) return Status::not_positive;
    if (!std::isfinite(pq) || !std::isfinite(state.rr)) return Status::overflowed;
    if (state.rr <= state.goal_rr) return Status::converged;
    return state.iterations_left == 0 ? Status::out_of_iterations : Status::running;
}

void conclude_on_cpu(State& state, double& pq, std::span<double> rr_and_rz, std::uint32_t& goes_on) {
    if (state.status == Status::running) {
        state.beta = rr_and_rz[1] / state.rz;
        state.rr = rr_and_rz[0];
        state.rz = rr_and_rz[1];
        --state.iterations_left;
        state.status = status_after(state, pq);
    }
    pq = rr_and_rz[0] = rr_and_rz[1] = 0;
    goes_on = state.status == Status::running ? 1 : 0;
}

void turn_on_cpu(const ceria::Block& block, std::uint32_t rows, const State& state, std::span<const double> diagonal,
                 std::span<const double> r, std::span<double> p) {
    if (state.status != Status::running) return;
    const double beta = state.beta;
    for (std::size_t row = block.begin(); row < std::min<std::size_t>(block.end(), rows); ++row) {
        p[row] = r[row] / diagonal[row] + beta * p[row];
    }
}

} // namespace

void register_commands(ceria::TaskManager& manager) {
    const std::string options = fmt::format("-DGROUP_ITEMS={}", group_items);
    for (const char* file : {"conjugate_gradient.cl", "conjugate_gradient.cu"}) {
        manager.gpu_register_task(Multiply, file, "cg_multiply", options);
        manager.gpu_register_task(Advance, file, "cg_advance", options);
        manager.gpu_register_task(Conclude, file, "cg_conclude", options);
        manager.gpu_register_task(Turn, file, "cg_turn", options);
    }
    manager.register_task(Multiply, multiply_on_cpu);
    manager.register_task(Advance, advance_on_cpu);
    manager.register_task(Conclude, conclude_on_cpu);
    manager.register_task(Turn, turn_on_cpu);
}

} // namespace conjugate_gradient
