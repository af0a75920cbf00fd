#pragma once

#include <cstddef>
#include <cstdint>

namespace ceria::detail {

/// `rows` runs of `width` bytes that start `pitch` apart. Contiguous bytes are always one row, with no pitch.
struct Region {
    static constexpr std::uintptr_t none = UINTPTR_MAX;

    std::uintptr_t begin = 0;
    std::size_t width = 0;
    std::size_t rows = 1;
    std::size_t pitch = 0;

    static Region of_rows(std::uintptr_t begin, std::size_t width, std::size_t rows, std::size_t pitch) {
        return rows <= 1 || width == pitch || width == 0 ? Region{begin, width * rows}
                                                         : Region{begin, width, rows, pitch};
    }

    [[nodiscard]] bool has_gaps() const { return rows > 1; }
    [[nodiscard]] std::size_t bytes() const { return width * rows; }
    [[nodiscard]] std::uintptr_t end() const { return begin + (rows - 1) * pitch + width; }
    /// The run from its first byte to its last.
    [[nodiscard]] Region hull() const { return {begin, end() - begin}; }
    [[nodiscard]] Region row(std::size_t index) const { return {begin + index * pitch, width}; }

    [[nodiscard]] bool contains(std::uintptr_t address) const {
        return begin <= address && address < end() && (!has_gaps() || (address - begin) % pitch < width);
    }
    /// The first address above this one at which the region starts or stops, or `none`.
    [[nodiscard]] std::uintptr_t edge_after(std::uintptr_t address) const;

    // Neither region is empty.
    [[nodiscard]] bool contains(const Region& other) const;
    [[nodiscard]] bool meets(const Region& other) const;

    friend bool operator==(const Region&, const Region&) = default;
};

} // namespace ceria::detail
