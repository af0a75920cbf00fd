#pragma once

#include <ceria/detail/Export.h>
#include <ceria/detail/Range.h>
#include <ceria/detail/Refusal.h>

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

namespace ceria {

/// A rectangle of a row-major matrix, whose rows start `ld()` elements apart. It owns nothing.
template <class T>
class Tile {
public:
    /// A tile of no elements.
    constexpr Tile() = default;
    /// The same elements, as const.
    template <class U>
    requires std::is_same_v<const U, T>
    constexpr Tile(const Tile<U>& other) // NOLINT(google-explicit-constructor): adds const, as a span does
        : data_(other.data_), grid_(other.grid_) {}

    /// The first element.
    [[nodiscard]] constexpr T* data() const { return data_; }
    /// The number of rows.
    [[nodiscard]] constexpr std::size_t rows() const { return grid_.rows; }
    /// The elements in a row.
    [[nodiscard]] constexpr std::size_t cols() const { return grid_.cols; }
    /// The elements from one row's start to the next.
    [[nodiscard]] constexpr std::size_t ld() const { return grid_.ld; }

    /// One element, counted from the tile's corner. The bounds are not checked.
    constexpr T& operator()(std::size_t row, std::size_t col) const { return data_[row * ld() + col]; }
    /// One row. The index is not checked.
    [[nodiscard]] constexpr std::span<T> row(std::size_t index) const { return {data_ + index * ld(), cols()}; }

private:
    template <class>
    friend class Tile;
    friend detail::Insider;

    constexpr Tile(T* data, const detail::Grid& grid) : data_(data), grid_(grid) { grid_.plane_ld = 0; }

    T* data_ = nullptr;
    detail::Grid grid_;
};

namespace detail {

/// A tile or a box of a Buffer. Only a task can reach its elements.
template <class T>
struct BufferTile {
    BufferRange<T> range;
};

template <class T>
inline constexpr bool is_handle<Tile<T>> = true;
template <class T>
inline constexpr bool is_handle<BufferTile<T>> = true;

template <class T>
Range<T> range_of_handle(const Tile<T>& tile, Insider /*finds this overload*/) {
    return {tile.data(), tile.rows() * tile.cols(), Insider::grid_of(tile)};
}
template <class T>
BufferRange<T> range_of_handle(BufferTile<T> tile, Insider /*finds this overload*/) {
    return std::move(tile.range);
}

/// Returns the index of the tile's first element. Throws `UsageError` if it leaves a matrix of `count` elements.
CERIA_API std::size_t locate_tile(std::size_t count, std::size_t row, const Grid& grid);

} // namespace detail

/// The `rows` by `cols` elements from (`row`, `col`) of `matrix`, a contiguous range or a Buffer whose rows start `ld`
/// elements apart. Tiles side by side are independent. Throws `UsageError` if the tile leaves the matrix.
///
/// For a column-major matrix, swap rows and columns: `tile(matrix, ld, col, row, cols, rows)`.
template <class R>
auto tile(R&& matrix, std::size_t ld, std::size_t row, std::size_t col, std::size_t rows, std::size_t cols) {
    if constexpr (!detail::Contiguous<R> && !detail::is_buffer<std::remove_cvref_t<R>>) {
        static_assert(detail::always_false<R>,
                      "A tile is cut from a contiguous range or a Buffer: put a pointer in a std::span.");
        return Tile<detail::Refused>();
    } else {
        auto whole = detail::range_of(std::forward<R>(matrix));
        using T = std::remove_pointer_t<decltype(whole.data)>;
        const detail::Grid grid{rows, cols, ld, col};
        T* const first = whole.data + detail::locate_tile(whole.count, row, grid);
        if constexpr (detail::Contiguous<R>) {
            return detail::Insider::make<Tile<T>>(first, grid);
        } else {
            return detail::BufferTile<T>{{{first, rows * cols, grid}, std::move(whole.buffer)}};
        }
    }
}

/// The same tile, which a kernel gets as its first element, with the rows `ld` apart as on the host. The kernel must
/// leave alone what lies between them. A Buffer's tiles then need no packing. A reduction cannot be pitched.
template <class T>
Tile<T> pitched(const Tile<T>& tile) {
    detail::Grid grid = detail::Insider::grid_of(tile);
    grid.keeps_pitch = true;
    return detail::Insider::make<Tile<T>>(tile.data(), grid);
}
/// As `pitched(tile)`, for a Buffer's.
template <class T>
detail::BufferTile<T> pitched(detail::BufferTile<T> tile) {
    tile.range.grid.keeps_pitch = true;
    return tile;
}

} // namespace ceria
