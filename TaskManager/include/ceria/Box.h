#pragma once

#include <ceria/Extent.h>
#include <ceria/Tile.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Range.h>
#include <ceria/detail/Refusal.h>

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

namespace ceria {

/// A block of a three-dimensional array whose x varies fastest. It owns nothing.
template <class T>
class Box {
public:
    /// A box of no elements.
    constexpr Box() = default;
    /// The same elements, as const.
    template <class U>
    requires std::is_same_v<const U, T>
    constexpr Box(const Box<U>& other) // NOLINT(google-explicit-constructor): adds const, as a span does
        : data_(other.data_), grid_(other.grid_) {}

    /// The first element.
    [[nodiscard]] constexpr T* data() const { return data_; }
    /// The elements along x.
    [[nodiscard]] constexpr std::size_t width() const { return grid_.cols; }
    /// The elements along y.
    [[nodiscard]] constexpr std::size_t height() const { return grid_.rows; }
    /// The elements along z.
    [[nodiscard]] constexpr std::size_t depth() const { return grid_.planes; }
    /// The elements from one y to the next.
    [[nodiscard]] constexpr std::size_t ld() const { return grid_.ld; }
    /// The elements from one z to the next.
    [[nodiscard]] constexpr std::size_t plane_ld() const { return grid_.plane_ld; }

    /// One element, counted from the box's corner. The bounds are not checked.
    constexpr T& operator()(std::size_t x, std::size_t y, std::size_t z) const {
        return data_[z * plane_ld() + y * ld() + x];
    }
    /// The elements of one y and z. The indices are not checked.
    [[nodiscard]] constexpr std::span<T> row(std::size_t y, std::size_t z) const {
        return {data_ + z * plane_ld() + y * ld(), width()};
    }

private:
    template <class>
    friend class Box;
    friend detail::Insider;

    constexpr Box(T* data, const detail::Grid& grid) : data_(data), grid_(grid) {}

    T* data_ = nullptr;
    detail::Grid grid_;
};

namespace detail {

template <class T>
inline constexpr bool is_handle<Box<T>> = true;

template <class T>
Range<T> range_of_handle(const Box<T>& box, Insider /*finds this overload*/) {
    return {box.data(), box.width() * box.height() * box.depth(), Insider::grid_of(box)};
}

struct BoxPlace {
    std::size_t first; ///< The index of its first element.
    Grid grid;
};

/// Throws `UsageError` if the box leaves its array, or that has more than `count` elements.
CERIA_API BoxPlace locate_box(std::size_t count, const Extent& shape, const Extent& corner, const Extent& size,
                              const char* file, int line);

} // namespace detail

/// The `size` elements from `corner` of `array`, a contiguous range or a Buffer with that `shape`. Each is `{x, y, z}`,
/// and x varies fastest. Boxes side by side are independent. A kernel gets the box packed, and a CPU function takes it
/// as a `Box`. Throws `UsageError`, with the caller's place, if the box leaves the array.
template <class R>
auto box(R&& array, const Extent& shape, const Extent& corner, const Extent& size, const char* file = __builtin_FILE(),
         int line = __builtin_LINE()) {
    using Plain = std::remove_cvref_t<R>;
    if constexpr (detail::is_of_cluster<Plain>) {
        static_assert(detail::always_false<R>,
                      "Ranks exchange rectangles only: name distributed elements with tile().");
        return Box<detail::Refused>();
    } else if constexpr (!detail::Contiguous<R> && !detail::is_buffer<Plain>) {
        static_assert(detail::always_false<R>,
                      "A box is cut from a contiguous range or a Buffer: put a pointer in a std::span.");
        return Box<detail::Refused>();
    } else {
        auto whole = detail::range_of(std::forward<R>(array));
        using T = std::remove_pointer_t<decltype(whole.data)>;
        const auto [first, grid] = detail::locate_box(whole.count, shape, corner, size, file, line);
        if constexpr (detail::Contiguous<R>) {
            return detail::Insider::make<Box<T>>(whole.data + first, grid);
        } else {
            return detail::BufferTile<T>{
                {{whole.data + first, grid.planes * grid.rows * grid.cols, grid}, std::move(whole.buffer)}};
        }
    }
}

/// As `pitched(tile)`: a kernel gets the first element, with the rows and planes as far apart as on the host.
template <class T>
Box<T> pitched(const Box<T>& box) {
    detail::Grid grid = detail::Insider::grid_of(box);
    grid.keeps_pitch = true;
    return detail::Insider::make<Box<T>>(box.data(), grid);
}

} // namespace ceria
