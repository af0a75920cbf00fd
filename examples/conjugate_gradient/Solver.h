#pragma once

#include "Commands.h"
#include "Matrix.h"

#include <ceria/ceria.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace conjugate_gradient {

struct Limits {
    double tolerance;         ///< For |b - A x| / |b|.
    std::uint32_t iterations; ///< At least 1.
};

struct Outcome {
    Status status;
    std::uint32_t iterations;
    std::vector<double> x;
};

/// Is told the iterations so far, and their estimate of |b - A x| / |b|.
using Watcher = std::function<void(std::uint32_t iterations, double residual)>;

/// How an iteration's tasks are given to the manager.
enum class Pace : std::uint8_t {
    replayed, ///< As a recording, once for each iteration.
    spawned,  ///< One by one.
    looped,   ///< As a recording that repeats until it clears a flag.
};

/// Conjugate gradients, preconditioned by the diagonal, as tasks on blocks of rows.
class Solver {
public:
    /// The manager has had `register_commands`. It and the matrix outlive the solver. `cuts` is as from `cut_rows`.
    Solver(ceria::TaskManager& manager, ceria::Where where, const Matrix& matrix, std::span<const std::uint32_t> cuts,
           Pace pace);

    /// Iterates from x = 0 until one of the limits, or a breakdown. `b` is not all zeros.
    Outcome iterate(std::span<const double> b, const Limits& limits, const Watcher& watcher = {});

    // The steps of `iterate`.
    void start(std::span<const double> b, const Limits& limits);
    /// Runs at most so many iterations, and waits for them.
    void advance(std::uint32_t iterations);
    [[nodiscard]] Outcome outcome() const;

    [[nodiscard]] const Matrix& matrix() const { return matrix_; }
    [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }

private:
    struct RowBlock {
        std::uint32_t first;
        std::uint32_t rows;

        template <class T>
        ceria::Buffer<T> of(const ceria::Buffer<T>& vector) const {
            return vector.slice(first, rows);
        }
    };

    [[nodiscard]] std::uint32_t iterations_so_far() const { return most_iterations_ - latest_.iterations_left; }
    void spawn_iteration();
    void spawn_on_rows(ceria::HTask task, const RowBlock& block) const;

    ceria::Where where_;
    Pace pace_;
    const Matrix& matrix_;
    std::vector<RowBlock> blocks_;

    long double scale_ = 1; ///< What b has been divided by.
    std::uint32_t most_iterations_ = 0;
    State latest_{}; ///< As the host last saw it.

    ceria::Buffer<const std::uint32_t> starts_;
    ceria::Buffer<const std::uint32_t> columns_;
    ceria::Buffer<const double> values_;
    ceria::Buffer<const double> diagonal_;

    ceria::Buffer<double> x_;
    ceria::Buffer<double> r_; ///< The residual, b - A x.
    ceria::Buffer<double> p_; ///< The direction of the next step.
    ceria::Buffer<double> q_; ///< A p.

    ceria::Buffer<State> state_;
    ceria::Buffer<double> pq_; ///< A sum over the blocks, as the next is. Both are zero between iterations.
    ceria::Buffer<double> rr_and_rz_;
    ceria::Buffer<std::uint32_t> goes_on_; ///< 1 while the status is `running`, and then 0.

    ceria::TaskGroup tasks_;
    ceria::Recording iteration_;
};

} // namespace conjugate_gradient
