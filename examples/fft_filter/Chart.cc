#include "Chart.h"

#include <common/Png.h>

#include <cmath>
#include <numbers>

namespace fft_filter {
namespace {

constexpr int width = 300;
constexpr int height = 180;
constexpr int stripes_top = 130;

std::uint8_t sample_at(int x, int y, int colour) {
    if (y >= stripes_top) {
        const double cycles = 0.1 * x * x / width; // The frequency rises to 0.2 cycles a pixel.
        return static_cast<std::uint8_t>(128 + 100 * std::cos(2 * std::numbers::pi * cycles));
    }
    return std::hypot(x - 85 - 65 * colour, y - 65) < 50 ? 225 : 40;
}

} // namespace

std::string chart_file() {
    std::vector<std::uint8_t> samples;
    for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x) {
            for (int colour = 0; colour < 3; ++colour) samples.push_back(sample_at(x, y, colour));
        }
    }
    return example::encode_png(width, height, 3, samples);
}

} // namespace fft_filter
