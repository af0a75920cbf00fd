#pragma once

#include <ceria/ImageFormat.h>
#include <ceria/detail/Contiguous.h>
#include <ceria/detail/Refusal.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace ceria::detail {

class BufferState;

/// What `image` or `symbol` has made of a range. It fits the bytes that a `Grid` has to spare.
struct Attachment {
    std::uint16_t symbol = 0; ///< The number of its name, from 1.
    std::uint8_t image_dimensions = 0;
    ImageFormat format = {};

    [[nodiscard]] constexpr bool exists() const { return (symbol | image_dimensions) != 0; }
};

/// The shape of a tile, a box or an image, in elements. A range that is no tile or box has an `ld` of 0.
struct Grid {
    std::size_t rows = 0;
    std::size_t cols = 0;
    std::size_t ld = 0;
    std::size_t first_col = 0; ///< In its matrix. For a box, the index of its first element in its plane.
    std::size_t planes = 1;    ///< Each has `rows`.
    std::size_t plane_ld = 0;  ///< Not 0 for a box.
    bool keeps_pitch = false;  ///< A kernel gets its rows `ld` apart.
    Attachment attachment = {};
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
    template <class Manager>
    static const auto& runtime_of(const Manager& manager) {
        return manager.runtime_;
    }
    template <class Tile>
    static const Grid& grid_of(const Tile& tile) {
        return tile.grid_;
    }
    /// By value, so that a slice which is a temporary gives up its count. Each new count is two atomic steps.
    template <class Buffer>
    static auto range_of(Buffer buffer) {
        return BufferRange<typename Buffer::element_type>{{buffer.data_, buffer.size_}, std::move(buffer.handle_)};
    }
};

/// Whether a type is one of Ceria's names for elements that are elsewhere. It then has a `range_of_handle`.
template <class T>
inline constexpr bool is_handle = false;
template <class T>
inline constexpr bool is_buffer = false;
/// Whether it names elements that are spread over the ranks of a Cluster.
template <class T>
inline constexpr bool is_of_cluster = false;

/// Whether what it names outlives the call. A view that is not contiguous would be named itself, as one object.
template <class R>
concept Lasting = std::is_lvalue_reference_v<R> ||
    (std::ranges::enable_borrowed_range<std::remove_cvref_t<R>>&& Contiguous<R>);

template <class R>
auto range_in(R& given) {
    if constexpr (Contiguous<R>) {
        const auto run = run_of(given);
        return Range<typename decltype(run)::element_type>{run.data(), run.size()};
    } else {
        return Range<R>{std::addressof(given), 1};
    }
}

/// Every range that the program names passes through one of these two.
template <class R>
auto range_of(R&& given) {
    using Plain = std::remove_cvref_t<R>;
    if constexpr (std::is_pointer_v<Plain>) {
        static_assert(always_false<R>, "A pointer needs a count: pass the number of elements right after it.");
        return Range<Refused>{};
    } else if constexpr (is_of_cluster<Plain>) {
        static_assert(always_false<R>, "Only a Cluster's tasks take distributed elements.");
        return Range<Refused>{};
    } else if constexpr (is_buffer<Plain>) {
        return Insider::range_of(std::forward<R>(given));
    } else if constexpr (is_handle<Plain>) {
        return range_of_handle(std::forward<R>(given), Insider{});
    } else if constexpr (!Lasting<R>) {
        static_assert(always_false<R>,
                      "A temporary would be gone before the task runs: give it a name that outlives the task.");
        return Range<std::remove_cvref_t<decltype(*range_in(given).data)>>{};
    } else {
        return range_in(given);
    }
}
template <class T>
auto range_of(T* data, std::size_t count) {
    if constexpr (std::is_void_v<T>) {
        static_assert(always_false<T>, "A range needs an element type: cast the pointer, to std::byte* if need be.");
        return Range<Refused>{};
    } else {
        return Range<T>{data, count};
    }
}

} // namespace ceria::detail
