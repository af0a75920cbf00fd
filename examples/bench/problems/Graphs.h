#pragma once

#include "Harness.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// The task graphs that CPU runtimes are given.

namespace bench {

/// One task's range. It fills a cache line, so that no contender pays for false sharing.
struct alignas(64) Cell {
    std::uint64_t value = 0;

    friend bool operator==(const Cell&, const Cell&) = default;
};

/// The body of an empty task: the least that shows whether tasks ran once each, and in order.
inline void update(Cell& cell, std::uint64_t task) {
    cell.value = cell.value * 3 + task;
}

/// Task `i` updates the cell `target(i)`.
class Updates : public Problem {
public:
    enum class Shape : std::uint8_t { independent, shuffled, chained };

    Updates(Shape shape, std::size_t tasks);

    void reset() override;
    [[nodiscard]] bool solved() const override { return cells_ == expected_; }

    [[nodiscard]] Shape shape() const { return shape_; }
    [[nodiscard]] std::size_t tasks() const { return targets_.size(); }
    [[nodiscard]] std::size_t target(std::size_t task) const { return targets_[task]; }
    [[nodiscard]] std::span<Cell> cells() { return cells_; }

private:
    Shape shape_;
    std::vector<std::uint32_t> targets_;
    std::vector<Cell> cells_;
    std::vector<Cell> expected_;
};

/// The body of a stencil's task, whose length is proportional to `rounds`.
std::uint64_t relax(std::uint64_t sum_of_neighbours, std::uint64_t rounds);

/// In each step, a task for each column reads that column and its neighbours in one row, and writes the column in the
/// next. No row is used again: libgomp's cost grows with the unfinished tasks that name one address.
class Stencil : public Problem {
public:
    /// Indices into `cells()`. A task reads `first` to `last`, both included: three cells, or fewer at an edge.
    struct Task {
        std::size_t first;
        std::size_t last;
        std::size_t output;
    };

    Stencil(std::size_t width, std::size_t steps, std::uint64_t rounds);

    void reset() override;
    [[nodiscard]] bool solved() const override { return cells_ == expected_; }

    [[nodiscard]] std::size_t width() const { return width_; }
    [[nodiscard]] std::size_t tasks() const { return width_ * steps_; }
    [[nodiscard]] std::span<Cell> cells() { return cells_; }
    /// Tasks are numbered step by step, and by column within a step.
    [[nodiscard]] Task task(std::size_t index) const;
    void run(const Task& task);

private:
    std::size_t width_;
    std::size_t steps_;
    std::uint64_t rounds_;
    std::vector<Cell> cells_;
    std::vector<Cell> expected_;
};

/// A square of tasks, each of which sets a cell from the one above it and the one to its left.
class Wavefront : public Problem {
public:
    struct Task {
        const Cell& above;
        const Cell& left;
        Cell& own;
    };

    explicit Wavefront(std::size_t side);

    void reset() override;
    [[nodiscard]] bool solved() const override { return cells_ == expected_; }

    [[nodiscard]] std::size_t side() const { return side_; }
    [[nodiscard]] std::size_t tasks() const { return side_ * side_; }
    /// Row by row.
    template <class Visit>
    void for_each_task(Visit visit) {
        const std::size_t pitch = side_ + 1;
        for (std::size_t at = pitch; at < cells_.size(); ++at) {
            if (at % pitch != 0) visit(Task{cells_[at - pitch], cells_[at - 1], cells_[at]});
        }
    }
    static void run(const Cell& above, const Cell& left, Cell& own) { own.value = above.value * 3 + left.value; }

private:
    std::size_t side_;
    std::vector<Cell> cells_; ///< With a first row and column that no task sets.
    std::vector<Cell> expected_;
};

/// Gives each cell a value of its own.
void number(std::span<Cell> cells);

} // namespace bench
