#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace ceria::detail {

class BufferState;

/// The shape of a tile, in elements. Any other range has an `ld` of 0.
struct Grid {
    std::size_t rows = 0;
    std::size_t cols = 0;
    std::size_t ld = 0;
    std::size_t first_col = 0; ///< In its matrix.
};

/// The elements that an argument names.
template <class T>
struct Range {
    T* data = nullptr;
    std::size_t count = 0;
    Grid grid = {};
};

/// The same in a Buffer, which it keeps alive, so that it may be made of a temporary.
template <class T>
struct BufferRange : Range<T> {
    std::shared_ptr<BufferState> buffer;
};

/// Lets the library's templates reach what the public types keep private.
struct Insider {
    template <class Made, class... Parts>
    static Made make(Parts&&... parts) {
        return Made(std::forward<Parts>(parts)...);
    }
    template <class Tile>
    static const Grid& grid_of(const Tile& tile) {
        return tile.grid_;
    }
    template <class Buffer>
    static auto range_of(const Buffer& buffer) {
        return BufferRange<typename Buffer::element_type>{{buffer.data_, buffer.size_}, buffer.handle_};
    }
};

/// Whether a type is one of Ceria's names for elements that are elsewhere. It then has a `range_of_handle`.
template <class T>
inline constexpr bool is_handle = false;
template <class T>
inline constexpr bool is_buffer = false;

template <class R>
concept Contiguous = requires(R& range) {
    std::data(range);
    std::size(range);
};

template <class R>
concept Container = requires(R& range) {
    std::begin(range);
    std::end(range);
};

template <class R>
auto range_of(R&& given) {
    using Plain = std::remove_cvref_t<R>;
    static_assert(!std::is_pointer_v<Plain>, "A pointer needs a count: write in(pointer, count).");
    static_assert(std::is_lvalue_reference_v<R> || std::is_pointer_v<Plain> || is_handle<Plain> ||
                      std::ranges::enable_borrowed_range<Plain>,
                  "A temporary would be gone before the task runs: give it a name that outlives the task.");
    if constexpr (is_buffer<Plain>) {
        return Insider::range_of(given);
    } else if constexpr (is_handle<Plain>) {
        return range_of_handle(given, Insider{});
    } else if constexpr (Contiguous<R>) {
        return Range<std::remove_pointer_t<decltype(std::data(given))>>{std::data(given), std::size(given)};
    } else {
        return Range<std::remove_reference_t<R>>{std::addressof(given), 1};
    }
}

} // namespace ceria::detail
