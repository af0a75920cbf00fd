#include "Orders.h"

#include <common/Console.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <system_error>

namespace fft_filter {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& path, std::string_view cause) {
    throw std::runtime_error(fmt::format("{}: {}", example::printable(path.native()), cause));
}

std::string extension_of(const fs::path& path) {
    std::string extension = path.extension();
    for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return extension;
}

bool is_jpeg(const fs::path& path) {
    return extension_of(path) == ".jpg" || extension_of(path) == ".jpeg";
}

bool is_folder(const fs::path& path) {
    std::error_code ignored; // Whoever opens the path reports it.
    return fs::is_directory(path, ignored);
}

bool same_file(const fs::path& a, const fs::path& b) {
    std::error_code missing;
    return fs::equivalent(a, b, missing);
}

void make_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) refuse(folder, "cannot make the folder: " + error.message());
}

/// Hidden files are left out: macOS leaves a `._photo.jpg`, which is no image, beside each photograph that it copies.
std::vector<fs::path> images_in(const fs::path& folder) {
    std::error_code error;
    std::vector<fs::path> images;
    for (const fs::path& path : fs::directory_iterator(folder, error)) {
        const bool hidden = path.filename().native().starts_with('.');
        if (!hidden && (is_jpeg(path) || extension_of(path) == ".png") && !is_folder(path)) images.push_back(path);
    }
    if (error) refuse(folder, error.message());
    if (images.empty()) refuse(folder, "the folder has no .png, .jpg or .jpeg file");
    std::sort(images.begin(), images.end());
    return images;
}

std::vector<Order> orders_for_folder(const fs::path& input, fs::path output, std::string_view suffix) {
    const std::vector<fs::path> images = images_in(input);
    if (output.empty()) output = fs::canonical(input).filename() += suffix;
    if (same_file(input, output)) refuse(output, "the results would replace the images: choose another --output");

    std::map<fs::path, int> stems;
    for (const fs::path& image : images) ++stems[image.stem()];
    std::set<fs::path> taken;
    std::vector<Order> orders;
    for (const fs::path& image : images) {
        // a.jpg gives a.png, but beside an a.png it gives a.jpg.png.
        fs::path name = stems[image.stem()] == 1 || image.extension() == ".png" ? image.stem() : image.filename();
        name += ".png";
        if (!taken.insert(name).second) refuse(output / name, "two images would be written there: rename one");
        orders.push_back({image, output / name});
    }
    make_folder(output);
    return orders;
}

Order order_for_file(const fs::path& input, fs::path output, std::string_view suffix) {
    if (!output.has_filename() && !output.empty()) make_folder(output);
    if (output.empty() || is_folder(output)) {
        const fs::path stem = input.empty() ? "chart" : input == "-" ? "image" : input.stem();
        output /= fmt::format("{}{}.png", stem.native(), suffix);
    }
    if (output.has_extension() && extension_of(output) != ".png") refuse(output, "the result is a PNG: name it .png");
    if (same_file(input, output)) refuse(output, "the result would replace the image: choose another --output");
    return {input, output};
}

} // namespace

std::vector<Order> make_orders(const fs::path& input, const fs::path& output, std::string_view suffix) {
    if (is_folder(input)) return orders_for_folder(input, output, suffix);
    return {order_for_file(input, output, suffix)};
}

} // namespace fft_filter
