#include "Png.h"

#include "Files.h"

#include <fmt/core.h>
#include <stb_image_write.h>

#include <new>
#include <stdexcept>

namespace example {

std::string encode_png(std::size_t width, std::size_t height, std::size_t channels,
                       std::span<const std::uint8_t> samples) {
    if (samples.empty() || samples.size() > max_image_samples || samples.size() != width * height * channels) {
        throw std::length_error(fmt::format("cannot encode {} samples as a PNG of {} x {} pixels with {} channels",
                                            samples.size(), width, height, channels));
    }
    std::string bytes;
    const auto append = [](void* to, void* data, int size) {
        static_cast<std::string*>(to)->append(static_cast<const char*>(data), static_cast<std::size_t>(size));
    };
    if (stbi_write_png_to_func(append, &bytes, static_cast<int>(width), static_cast<int>(height),
                               static_cast<int>(channels), samples.data(), 0) == 0) {
        throw std::bad_alloc();
    }
    return bytes;
}

void write_png(const std::filesystem::path& path, const Image& image) {
    write_file(path, encode_png(image.width, image.height, image.channels, image.samples));
}

} // namespace example
