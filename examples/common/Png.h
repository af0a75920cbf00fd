#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace example {

/// Rows of pixels from the top, with no padding. 1 to 4 channels are grey, grey and alpha, RGB, and RGBA.
struct Image {
    std::size_t width = 0;
    std::size_t height = 0;
    std::size_t channels = 0;
    std::vector<std::uint8_t> samples;
};

/// The most samples in an image that can be encoded: stb counts bytes in an `int`, and doubles its buffer to grow it.
inline constexpr std::size_t max_image_samples = std::size_t{1} << 29;

/// The bytes of a PNG file, from the parts of an `Image`. Any thread may call it.
std::string encode_png(std::size_t width, std::size_t height, std::size_t channels,
                       std::span<const std::uint8_t> samples);

/// Writes a PNG file, whole or not at all.
void write_png(const std::filesystem::path& path, const Image& image);

} // namespace example
