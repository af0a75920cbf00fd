#pragma once

#include <ceria/detail/Range.h>

#include <cstddef>
#include <cstdint>

namespace ceria::detail {

/// `rows` runs of `width` bytes that start `pitch` apart. Contiguous bytes are always one row, with no pitch. The rows
/// of a box are shared evenly among its `planes`, and only rows that are not evenly spaced have several.
struct Region {
    static constexpr std::uintptr_t none = UINTPTR_MAX;

    std::uintptr_t begin = 0;
    std::size_t width = 0;
    std::size_t rows = 1;
    std::size_t pitch = 0;
    std::size_t planes = 1;
    std::size_t plane_pitch = 0;

    static Region of_rows(std::uintptr_t begin, std::size_t width, std::size_t rows, std::size_t pitch) {
        return rows <= 1 || width == pitch || width == 0 ? Region{begin, width * rows}
                                                         : Region{begin, width, rows, pitch};
    }

    static Region of_planes(const Region& first, std::size_t planes, std::size_t plane_pitch) {
        if (planes == 1) return first;
        if (!first.has_gaps()) return of_rows(first.begin, first.width, planes, plane_pitch);
        const bool is_even = first.rows * first.pitch == plane_pitch;
        return {first.begin, first.width,          first.rows * planes,
                first.pitch, is_even ? 1 : planes, is_even ? 0 : plane_pitch};
    }
    /// Of a tile or a box whose elements have that size.
    static Region of_grid(std::uintptr_t begin, const Grid& grid, std::size_t size) {
        return of_planes(of_rows(begin, grid.cols * size, grid.rows, grid.ld * size), grid.planes,
                         grid.plane_ld * size);
    }

    [[nodiscard]] bool has_gaps() const { return rows > 1; }
    [[nodiscard]] bool has_planes() const { return planes > 1; }
    [[nodiscard]] std::size_t bytes() const { return width * rows; }
    [[nodiscard]] std::uintptr_t end() const {
        return begin + (planes - 1) * plane_pitch + ((has_planes() ? rows / planes : rows) - 1) * pitch + width;
    }
    /// The run from its first byte to its last.
    [[nodiscard]] Region hull() const { return {begin, end() - begin}; }
    [[nodiscard]] Region row(std::size_t index) const {
        if (!has_planes()) [[likely]]
            return {begin + index * pitch, width};
        const std::size_t height = rows / planes;
        return {begin + index / height * plane_pitch + index % height * pitch, width};
    }
    [[nodiscard]] Region plane(std::size_t index) const {
        return has_planes() ? Region{begin + index * plane_pitch, width, rows / planes, pitch} : *this;
    }

    [[nodiscard]] bool contains(std::uintptr_t address) const {
        if (has_planes()) [[unlikely]]
            return plane(plane_near(address)).plane_contains(address);
        return plane_contains(address);
    }
    /// The first address above this one at which the region starts or stops, or `none`.
    [[nodiscard]] std::uintptr_t edge_after(std::uintptr_t address) const;

    // Neither region is empty.
    [[nodiscard]] bool contains(const Region& other) const;
    [[nodiscard]] bool meets(const Region& other) const;

    friend bool operator==(const Region&, const Region&) = default;

private:
    /// The last plane that starts at or before the address, or else the first.
    [[nodiscard]] std::size_t plane_near(std::uintptr_t address) const;
    [[nodiscard]] bool plane_contains(std::uintptr_t address) const {
        return begin <= address && address < end() && (!has_gaps() || (address - begin) % pitch < width);
    }
};

} // namespace ceria::detail
