#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// Heat spreading through a plate: in each step, a cell takes the mean of its four neighbours.
///
/// A cell is a temperature in °C, which is above zero. A cell that is held at its temperature is stored negated.
namespace heat {

inline constexpr float coldest = 10;
inline constexpr float hottest = 100;

/// In cells, with the edges. Each is at least 3.
struct Size {
    std::size_t width = 0;
    std::size_t height = 0;

    [[nodiscard]] std::size_t cells() const { return width * height; }
};

/// The steps between two tests of convergence.
inline constexpr std::uint64_t steps_a_test = 100;

/// A run ends at the first test that finds no cell changed by more than `tolerance` in one step, or after `steps`.
struct Limits {
    float tolerance = 0;
    std::uint64_t steps = 0;
};

struct Outcome {
    std::uint64_t steps = 0;
    float change = 0; ///< The largest in the last step.

    friend bool operator==(const Outcome&, const Outcome&) = default;
};

/// Writes the built-in plate: cold, with its edges and a bar held cold and three round heaters.
void draw_plate(Size size, std::span<float> cells);

/// Runs the plate in plain loops on the calling thread, as a reference.
Outcome settle_serially(Size size, const Limits& limits, std::span<float> cells);

} // namespace heat
