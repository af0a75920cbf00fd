#pragma once

#include "Twins.h"

#include <ceria/Buffer.h>
#include <ceria/TaskGroup.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace fft_filter {

inline constexpr double min_cutoff = 0.002;
inline constexpr double max_cutoff = 0.25;

/// The most samples of an image: the kernels index them with an `int`.
inline constexpr std::size_t max_samples = std::size_t{1} << 29;

/// An image is rows of 8-bit samples with no padding. 1 to 4 channels are grey, grey and alpha, RGB, and RGBA.
struct Shape {
    std::size_t width = 0;
    std::size_t height = 0;
    std::size_t channels = 0;

    [[nodiscard]] std::size_t samples() const { return width * height * channels; }
};

/// A Gaussian filter. The high pass is what the low pass takes away, added to mid-grey.
struct Response {
    bool high_pass = false;
    double cutoff = 0.05; ///< The frequency that is halved, in cycles a pixel, from `min_cutoff` to `max_cutoff`.

    /// The standard deviation of the same filter as a blur, in pixels.
    [[nodiscard]] double sigma() const;
};

/// Filters images with FFTs. One manager takes one Filter, and must outlive it.
class Filter {
public:
    /// Registers the kernels and their CPU twins.
    Filter(ceria::TaskManager& manager, ceria::Where where, Response response);

    /// Spawns the tasks that fill `result` from `source`, which earlier tasks may still be writing. Both have the
    /// shape's samples, from 1 to `max_samples`. The image is mirrored at its edges, and alpha is copied.
    void spawn(ceria::TaskGroup& tasks, Shape shape, std::span<const std::uint8_t> source,
               std::span<std::uint8_t> result) const;

    /// The same in a group of its own, for which it waits.
    void apply(Shape shape, std::span<const std::uint8_t> source, std::span<std::uint8_t> result) const;

    [[nodiscard]] Response response() const { return response_; }

private:
    ceria::TaskManager& manager_;
    ceria::Where where_;
    Response response_;
    ceria::Buffer<Complex> turns_;
};

} // namespace fft_filter
