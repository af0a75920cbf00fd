#include "Plate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace heat {
namespace {

/// Its place is a share of the plate's sides, and its radius a share of the shorter one.
struct Heater {
    double x;
    double y;
    double radius;
    float temperature;
};

constexpr std::array<Heater, 3> heaters{{{0.27, 0.42, 0.11, hottest}, {0.72, 0.3, 0.06, 90}, {0.68, 0.72, 0.08, 70}}};

float start_of(Size size, std::size_t x, std::size_t y) {
    if (x == 0 || y == 0 || x == size.width - 1 || y == size.height - 1) return -coldest;
    const auto width = static_cast<double>(size.width);
    const auto height = static_cast<double>(size.height);
    const double across = (static_cast<double>(x) + 0.5) / width;
    const double down = (static_cast<double>(y) + 0.5) / height;
    for (const Heater& heater : heaters) {
        const double squared = std::pow((across - heater.x) * width, 2) + std::pow((down - heater.y) * height, 2);
        if (squared < std::pow(heater.radius * std::min(width, height), 2)) return -heater.temperature;
    }
    return std::abs(across - 0.5) < 0.008 && down < 0.38 ? -coldest : coldest;
}

} // namespace

void draw_plate(Size size, std::span<float> cells) {
    for (std::size_t y = 0; y < size.height; ++y) {
        for (std::size_t x = 0; x < size.width; ++x) cells[y * size.width + x] = start_of(size, x, y);
    }
}

Outcome settle_serially(Size size, const Limits& limits, std::span<float> cells) {
    std::vector<float> before(cells.size());
    const auto was = [&](std::size_t x, std::size_t y) { return std::abs(before[y * size.width + x]); };
    for (Outcome outcome{1, 0};; ++outcome.steps) {
        std::ranges::copy(cells, before.begin());
        for (std::size_t y = 1; y + 1 < size.height; ++y) {
            for (std::size_t x = 1; x + 1 < size.width; ++x) {
                float& cell = cells[y * size.width + x];
                if (cell > 0) cell = ((was(x - 1, y) + was(x + 1, y)) + (was(x, y - 1) + was(x, y + 1))) / 4;
            }
        }
        if (outcome.steps % steps_a_test != 0 && outcome.steps < limits.steps) continue;
        outcome.change = 0;
        for (std::size_t i = 0; i < cells.size(); ++i) {
            outcome.change = std::max(outcome.change, std::abs(cells[i] - before[i]));
        }
        if (outcome.change <= limits.tolerance || outcome.steps >= limits.steps) return outcome;
    }
}

} // namespace heat
