#include "Reference.h"

#include <ceria/ceria.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace fft_filter {
namespace {

/// Half a level for rounding, and a little for single precision.
constexpr double tolerance = 0.52;

std::vector<double> gaussian_weights(double sigma) {
    const int radius = static_cast<int>(std::ceil(6 * sigma));
    std::vector<double> weights;
    for (int distance = -radius; distance <= radius; ++distance) {
        weights.push_back(std::exp(-distance * distance / (2 * sigma * sigma)));
    }
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= sum;
    return weights;
}

/// The pixel under weight number `tap`, when the middle one of `taps` is on pixel `centre`.
std::size_t pixel_under(std::size_t tap, std::size_t taps, std::size_t centre, std::size_t size) {
    auto at = static_cast<std::ptrdiff_t>(centre + tap - taps / 2);
    const auto end = static_cast<std::ptrdiff_t>(size);
    while (at < 0 || at >= end) at = at < 0 ? -1 - at : 2 * end - 1 - at;
    return at;
}

void check_rows(const ceria::Block& rows, Response response, Shape shape, std::span<const std::uint8_t> source,
                std::span<const std::uint8_t> result) {
    const std::vector<double> weights = gaussian_weights(response.sigma());
    const std::size_t row_samples = shape.width * shape.channels;
    std::vector<double> blurred_down;
    for (std::size_t y = rows.begin(); y < rows.end(); ++y) {
        blurred_down.assign(row_samples, 0);
        for (std::size_t tap = 0; tap < weights.size(); ++tap) {
            const std::span row = source.subspan(pixel_under(tap, weights.size(), y, shape.height) * row_samples);
            for (std::size_t i = 0; i < row_samples; ++i) blurred_down[i] += weights[tap] * row[i];
        }
        for (std::size_t i = 0; i < row_samples; ++i) {
            const std::size_t x = i / shape.channels;
            const std::size_t channel = i % shape.channels;
            double low = 0;
            for (std::size_t tap = 0; tap < weights.size(); ++tap) {
                low += weights[tap] *
                       blurred_down[pixel_under(tap, weights.size(), x, shape.width) * shape.channels + channel];
            }
            const double original = source[y * row_samples + i];
            const bool alpha = shape.channels % 2 == 0 && channel + 1 == shape.channels;
            const double filtered = response.high_pass ? std::clamp(128 + original - low, 0.0, 255.0) : low;
            const double expected = alpha ? original : filtered;
            const int found = result[y * row_samples + i];
            if (std::abs(found - expected) > tolerance) {
                throw std::runtime_error(fmt::format("wrong: channel {} of pixel ({}, {}) is {}, and a convolution "
                                                     "gives {:.2f}",
                                                     channel, x, y, found, expected));
            }
        }
    }
}

} // namespace

ceria::HTask spawn_check(ceria::TaskGroup& tasks, Response response, Shape shape, std::span<const std::uint8_t> source,
                         std::span<const std::uint8_t> result) {
    return tasks.create_task(check_rows, response, shape, ceria::in(source), ceria::in(result))
        .NDrange({shape.height}, {1})
        .spawn();
}

} // namespace fft_filter
