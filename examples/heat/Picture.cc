#include "Picture.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace heat {
namespace {

constexpr std::size_t longest_side = 2048;
constexpr float band = 5;

using Colour = std::array<float, 3>;
constexpr std::array<Colour, 5> ramp{{{10, 10, 45}, {100, 25, 125}, {205, 60, 75}, {250, 155, 30}, {255, 250, 190}}};

void append_pixel(float temperature, std::vector<std::uint8_t>& samples) {
    const float share = (std::floor(temperature / band) * band - coldest) / (hottest - coldest);
    const float place = std::clamp(share, 0.0F, 1.0F) * (ramp.size() - 1);
    const std::size_t lower = std::min(static_cast<std::size_t>(place), ramp.size() - 2);
    for (std::size_t channel = 0; channel < 3; ++channel) {
        const float level =
            std::lerp(ramp[lower][channel], ramp[lower + 1][channel], place - static_cast<float>(lower));
        samples.push_back(static_cast<std::uint8_t>(std::lround(level)));
    }
}

} // namespace

example::Image picture_of(Size size, std::span<const float> cells) {
    const std::size_t stride = (std::max(size.width, size.height) - 1) / longest_side + 1;
    example::Image image{(size.width - 1) / stride + 1, (size.height - 1) / stride + 1, 3, {}};
    for (std::size_t y = 0; y < size.height; y += stride) {
        for (std::size_t x = 0; x < size.width; x += stride) {
            append_pixel(std::abs(cells[y * size.width + x]), image.samples);
        }
    }
    return image;
}

} // namespace heat
