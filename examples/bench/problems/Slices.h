#pragma once

#include "Harness.h"
#include "problems/Arrays.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bench {

/// Independent tasks on slices of one array, which stays on the device from run to run. Each task blends the array's
/// first two parts, or as much of them as it needs, into a slice of its own.
///
/// A contender starts from `expected()`, and after each run copies the device's array to `result()`.
class Slices : public Problem {
public:
    enum class Shape : std::uint8_t { uniform, two_kernels, two_sizes, ragged, boxes };

    static constexpr std::size_t slice_words = local_items;
    static constexpr std::size_t most_words = 64 * slice_words; ///< Of a ragged task.
    static constexpr std::size_t box_side = 6;
    static constexpr std::size_t box_face = box_side * box_side;
    static constexpr std::size_t left = 0;           ///< Where the first input starts.
    static constexpr std::size_t right = most_words; ///< Where the second does.

    struct Task {
        std::size_t output; ///< Where its own slice starts.
        std::uint32_t words;
        bool is_blend5;      ///< Else its kernel is `blend3`.
        bool is_box = false; ///< Its ND-range has three dimensions, and its kernel is `blend_box`.
    };

    Slices(Shape shape, std::size_t tasks);

    /// Moves `expected()` on by one run.
    void reset() override;
    [[nodiscard]] bool solved() const override { return result_ == expected_; }

    /// Whether each task is one work-group. Else the local size is left open.
    [[nodiscard]] bool states_groups() const { return states_groups_; }
    [[nodiscard]] std::span<const Task> tasks() const { return tasks_; }
    [[nodiscard]] std::span<std::uint32_t> expected() { return expected_; }
    [[nodiscard]] std::span<std::uint32_t> result() { return result_; }

private:
    bool states_groups_;
    std::vector<Task> tasks_;
    std::vector<std::uint32_t> expected_;
    std::vector<std::uint32_t> result_;
};

} // namespace bench
