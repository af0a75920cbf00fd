// stb could decode both formats, but it checks no checksum and would make a wrong picture of a damaged file.

#include "Decode.h"

#include <fmt/core.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>
#include <new>
#include <stdexcept>
#include <vector>

namespace fft_filter {
namespace {

class Png {
public:
    explicit Png(std::string_view file) {
        check(png_image_begin_read_from_memory(&image_, file.data(), file.size()));
        image_.format &= PNG_FORMAT_FLAG_COLOR | PNG_FORMAT_FLAG_ALPHA;
        image_.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    }
    Png(const Png&) = delete;
    Png& operator=(const Png&) = delete;
    ~Png() { png_image_free(&image_); }

    [[nodiscard]] Shape shape() const { return {image_.width, image_.height, PNG_IMAGE_PIXEL_CHANNELS(image_.format)}; }

    void decode(std::span<std::uint8_t> samples) {
        check(png_image_finish_read(&image_, nullptr, samples.data(), 0, nullptr));
    }

private:
    void check(int succeeded) const {
        if (succeeded == 0) throw std::runtime_error(fmt::format("cannot decode the PNG: {}", image_.message));
    }

    png_image image_ = [] {
        png_image image{};
        image.version = PNG_IMAGE_VERSION;
        return image;
    }();
};

/// How the upright image's pixel is found in the stored one: swap x and y, then count either from its far end.
struct Orientation {
    bool swap, flip_x, flip_y;
};

Orientation orientation_of(std::span<const unsigned char> jpeg) {
    const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
        exif_data_new_from_data(jpeg.data(), static_cast<unsigned>(jpeg.size())), exif_data_unref);
    if (!exif) throw std::bad_alloc();
    const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return {};
    const int code = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
    return {code >= 5 && code <= 8, code == 2 || code == 3 || code == 7 || code == 8,
            code == 3 || code == 4 || code == 6 || code == 7};
}

class Jpeg {
public:
    explicit Jpeg(std::string_view file)
        : file_(reinterpret_cast<const unsigned char*>(file.data()), file.size()), turn_(orientation_of(file_)) {
        int sampling = 0;
        int colours = 0;
        check(tjDecompressHeader3(decoder_.get(), file_.data(), file_.size(), &width_, &height_, &sampling, &colours));
        if (width_ <= 0 || height_ <= 0) throw std::runtime_error("cannot decode the JPEG: it holds no image");
        if (colours == TJCS_CMYK || colours == TJCS_YCCK) throw std::runtime_error("a JPEG in CMYK: save it as RGB");
        format_ = colours == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB;
    }

    [[nodiscard]] Shape shape() const {
        const std::size_t width = turn_.swap ? height_ : width_;
        const std::size_t height = turn_.swap ? width_ : height_;
        return {width, height, static_cast<std::size_t>(tjPixelSize[format_])};
    }

    void decode(std::span<std::uint8_t> samples) {
        if (!turn_.swap && !turn_.flip_x && !turn_.flip_y) return decode_as_stored(samples);
        std::vector<std::uint8_t> stored(samples.size());
        decode_as_stored(stored);
        const Shape upright = shape();
        auto next = samples.begin();
        for (std::size_t y = 0; y < upright.height; ++y) {
            for (std::size_t x = 0; x < upright.width; ++x) {
                const std::size_t column = turn_.swap ? y : x;
                const std::size_t row = turn_.swap ? x : y;
                const std::size_t pixel =
                    (turn_.flip_y ? height_ - 1 - row : row) * width_ + (turn_.flip_x ? width_ - 1 - column : column);
                next = std::copy_n(&stored[pixel * upright.channels], upright.channels, next);
            }
        }
    }

private:
    void decode_as_stored(std::span<std::uint8_t> samples) {
        check(tjDecompress2(decoder_.get(), file_.data(), file_.size(), samples.data(), width_, 0, height_, format_,
                            TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS));
    }

    void check(int status) const {
        if (status == 0) return;
        throw std::runtime_error(fmt::format("cannot decode the JPEG: {}", tjGetErrorStr2(decoder_.get())));
    }

    std::unique_ptr<void, int (*)(tjhandle)> decoder_{tjInitDecompress(), tjDestroy};
    std::span<const unsigned char> file_;
    Orientation turn_;
    int width_ = 0;
    int height_ = 0;
    TJPF format_ = TJPF_RGB;
};

template <class Use>
auto with_decoder(std::string_view file, const Use& use) {
    if (file.starts_with("\x89PNG")) return use(Png(file));
    if (file.starts_with("\xff\xd8")) return use(Jpeg(file));
    throw std::runtime_error(file.empty() ? "the file is empty" : "not a PNG or JPEG image");
}

} // namespace

Shape shape_of(std::string_view file) {
    return with_decoder(file, [](const auto& decoder) { return decoder.shape(); });
}

void decode(std::string_view file, std::span<std::uint8_t> samples) {
    with_decoder(file, [&](auto&& decoder) { decoder.decode(samples); });
}

} // namespace fft_filter
