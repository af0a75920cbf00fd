#include "Png.h"

#include "Files.h"

#include <fmt/core.h>
#include <stb_image_write.h>

#include <new>
#include <stdexcept>

namespace example {

std::string encode_png(const Image& image) {
    if (image.samples.empty() || image.samples.size() > max_image_samples ||
        image.samples.size() != image.width * image.height * image.channels) {
        throw std::length_error(fmt::format("cannot encode {} samples as a PNG of {} x {} pixels with {} channels",
                                            image.samples.size(), image.width, image.height, image.channels));
    }
    std::string bytes;
    const auto append = [](void* to, void* data, int size) {
        static_cast<std::string*>(to)->append(static_cast<const char*>(data), static_cast<std::size_t>(size));
    };
    if (stbi_write_png_to_func(append, &bytes, static_cast<int>(image.width), static_cast<int>(image.height),
                               static_cast<int>(image.channels), image.samples.data(), 0) == 0) {
        throw std::bad_alloc();
    }
    return bytes;
}

void write_png(const std::filesystem::path& path, const Image& image) {
    write_file(path, encode_png(image));
}

} // namespace example
