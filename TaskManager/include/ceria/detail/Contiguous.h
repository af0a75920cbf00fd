#pragma once

// `data()` and `size()` do not prove that elements are adjacent: a block of a matrix has both. So a type is also asked
// for whatever else it tells of its layout. One that tells nothing is taken at its word.

#include <ceria/detail/Export.h>
#include <ceria/detail/Refusal.h>
#include <ceria/detail/Type.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

namespace ceria::detail {

/// Whether it claims to be. `run_of` checks the claim.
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

/// Throws the `UsageError` for a view of this type whose elements are not adjacent.
[[noreturn]] CERIA_API void refuse_gaps(std::string_view type);

/// One dimension of a view.
struct Axis {
    template <class Extent, class Stride>
    Axis(Extent length, Stride step)
        : extent(static_cast<std::size_t>(length)), stride(static_cast<std::ptrdiff_t>(step)) {}

    std::size_t extent;
    std::ptrdiff_t stride; ///< In elements.
};

/// The length of the run that a view with these axes stands for, or nothing if it has gaps, repeats elements or runs
/// backwards. `size` is what the view reports.
template <class AxisAt>
std::optional<std::size_t> count_along(std::size_t rank, AxisAt axis_at, std::size_t size) {
    std::size_t elements = 1;
    for (std::size_t d = 0; d < rank; ++d) elements *= axis_at(d).extent;
    if (elements == 0 || size == 0) return 0;

    std::size_t reach = 1;
    std::size_t adjacent = 1;
    for (std::size_t d = 0; d < rank; ++d) {
        const Axis axis = axis_at(d);
        if (axis.extent > 1 && axis.stride <= 0) return std::nullopt;
        reach += (axis.extent - 1) * static_cast<std::size_t>(axis.stride);
        // The axes may be in any order, so look for the one that continues the run.
        for (std::size_t other = 0; other < rank; ++other) {
            const Axis next = axis_at(other);
            if (static_cast<std::size_t>(next.stride) == adjacent) adjacent *= next.extent;
        }
    }
    if (adjacent == elements) return std::max(elements, size);
    // A container whose size counts its own padding is one run too.
    return size > elements && size >= reach ? std::optional(size) : std::nullopt;
}

/// As Eigen's dense types have.
template <class R>
concept HasInnerAndOuter = requires(const R& view) {
    Axis(view.innerSize(), view.innerStride());
    Axis(view.outerSize(), view.outerStride());
};

/// As in the style of `std::mdspan`.
template <class R>
concept HasExtents = requires(const R& view) {
    { view.rank() } -> std::convertible_to<std::size_t>;
    { view.extent(0) } -> std::convertible_to<std::size_t>;
    { view.stride(0) } -> std::convertible_to<std::ptrdiff_t>;
};

/// The number of dimensions of a type with `shape()`, or no value if it does not tell.
template <class R>
auto rank_of_shape(const R& view) {
    if constexpr (requires { std::size(view.shape()); }) {
        return std::size(view.shape());
    } else if constexpr (requires { view.num_dimensions(); }) {
        return view.num_dimensions();
    } else if constexpr (requires { view.ndim(); }) {
        return view.ndim();
    }
}

/// As in the style of NumPy.
template <class R>
concept HasShape = requires(const R& view) {
    { view.shape()[0] } -> std::convertible_to<std::size_t>;
    { view.strides()[0] } -> std::convertible_to<std::ptrdiff_t>;
    { rank_of_shape(view) } -> std::integral;
};

template <class R>
Axis axis_of_shape(const R& view, std::size_t d) {
    Axis axis(view.shape()[d], view.strides()[d]);
    if constexpr (requires { view.itemsize(); }) {
        // NumPy's own strides count bytes.
        const auto item = static_cast<std::ptrdiff_t>(view.itemsize());
        axis.stride = axis.stride % item == 0 ? axis.stride / item : 0;
    }
    return axis;
}

/// Whether an expression of type `Given` refers to a `T` in memory.
template <class Given, class T>
concept RefersTo = std::is_lvalue_reference_v<Given> && std::is_same_v<std::remove_cvref_t<Given>, std::remove_cv_t<T>>;

template <class Given, class T>
concept IsCopyOf = std::is_same_v<std::remove_cv_t<Given>, std::remove_cv_t<T>>;

template <class T, class Element>
bool lies_in(std::span<T> run, const Element& element) {
    const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    return address(std::addressof(element)) - address(run.data()) < run.size_bytes();
}

template <class R, class T>
bool iterates_within(R& view, std::span<T> run) {
    const void* previous = nullptr;
    for (const auto& element : view) {
        if (!lies_in(run, element) || std::addressof(element) == previous) return false;
        previous = std::addressof(element);
    }
    return true;
}

/// Indices that do not start at `data()` with 0, as Fortran's do not, tell nothing.
template <class R, class T>
bool indexes_within(R& view, std::span<T> run) {
    using Index = decltype(std::size(view));
    const auto is_first = [&](std::size_t i) { return std::addressof(view[static_cast<Index>(i)]) == run.data(); };
    const std::size_t last = run.size() - 1;
    if (is_first(1)) return last == 1 || !is_first(last);
    return !is_first(0) || (lies_in(run, view[static_cast<Index>(1)]) && lies_in(run, view[static_cast<Index>(last)]));
}

/// The distance between rows or elements that a type states, or no value.
template <class R>
auto pitch_of(const R& view) {
    if constexpr (requires { view.stride(); }) {
        return view.stride();
    } else if constexpr (requires { view.ld(); }) {
        return view.ld();
    } else if constexpr (requires { view.pitch(); }) {
        return view.pitch();
    } else if constexpr (requires { requires std::is_integral_v<decltype(R::stride)>; }) {
        return view.stride;
    }
}

/// Whether the run holds whole rows, or columns, of the pitch that the type states in elements or in bytes.
template <class R, class T>
bool pitch_fills(const R& view, std::span<T> run) {
    const auto pitch = static_cast<std::size_t>(pitch_of(view));
    const auto fills = [&](auto lines) {
        const std::size_t all = static_cast<std::size_t>(lines) * pitch;
        return all == run.size() || all == run.size_bytes();
    };
    bool is_whole = pitch == 1;
    if constexpr (requires { std::size_t(view.rows()); }) is_whole = is_whole || fills(view.rows());
    if constexpr (requires { std::size_t(view.cols()); }) is_whole = is_whole || fills(view.cols());
    if constexpr (requires { std::size_t(view.height()); }) is_whole = is_whole || fills(view.height());
    return is_whole;
}

template <class R, class T>
concept IteratesOver = Container<R> && requires(R& view) {
    { *std::begin(view) } -> RefersTo<T>;
};

template <class R, class T>
concept IteratesOverCopies = Container<R> && requires(R& view) {
    { *std::begin(view) } -> std::same_as<std::remove_cv_t<T>>;
};

template <class R>
concept IsTensor = requires(R& view) {
    view.rank();
};

template <class R>
concept IsMatrix = requires(R& view) {
    view.rows();
    view.cols();
};

/// As a polynomial is, whose argument is no index.
template <class R>
concept IsFunctionOfReal = requires(R& view, double real) {
    view({real});
};

// What each way of indexing gives. A tensor is left out, since its operators may compile only for one rank.

template <class R>
requires(!IsTensor<R>) using Indexed = decltype(std::declval<R&>()[std::size(std::declval<R&>())]);

template <class R>
requires(!IsTensor<R> && !IsMatrix<R> &&
         !IsFunctionOfReal<R>) using Called = decltype(std::declval<R&>()(std::size(std::declval<R&>())));

template <IsMatrix R>
using CalledTwice = decltype(std::declval<R&>()(std::declval<R&>().rows() - 1, std::declval<R&>().cols() - 1));

template <class R, class T>
concept IndexedForReferences = RefersTo<Indexed<R>, T> || RefersTo<Called<R>, T> || RefersTo<CalledTwice<R>, T>;

/// A copy tells nothing of where it came from.
template <class R, class T>
concept IndexedForCopies = IsCopyOf<Indexed<R>, T> || IsCopyOf<Called<R>, T> || IsCopyOf<CalledTwice<R>, T>;

/// Whether a view that states no axes keeps to `run`, which has two elements or more.
template <class R, class T>
auto keeps_to(R& view, std::span<T> run) {
    using Mutable = std::remove_const_t<R>;
    if constexpr (requires { bool(view.is_contiguous()); }) {
        return bool(view.is_contiguous());
    } else if constexpr (requires { bool(view.isContinuous()); }) {
        return bool(view.isContinuous());
    } else if constexpr (requires { requires std::contiguous_iterator<decltype(std::begin(view))>; }) {
        return true;
    } else if constexpr (IteratesOver<R, T>) {
        return iterates_within(view, run);
    } else if constexpr (requires { requires RefersTo<Indexed<R>, T>; }) {
        return indexes_within(view, run);
    } else if constexpr (requires { requires RefersTo<Called<R>, T>; }) {
        return std::addressof(view(0)) != run.data() || lies_in(run, view(std::size(view) - 1));
    } else if constexpr (requires { requires RefersTo<CalledTwice<R>, T>; }) {
        if (view.rows() == 0 || view.cols() == 0 || std::addressof(view(0, 0)) != run.data()) return true;
        return lies_in(run, view(view.rows() - 1, view.cols() - 1));
    } else if constexpr (std::is_integral_v<decltype(pitch_of(view))>) {
        return pitch_fills(view, run);
    } else if constexpr (IndexedForCopies<R, T> && IndexedForReferences<Mutable, T>) {
        // Only the const form gives copies. The other is asked for addresses, and nothing is written.
        return keeps_to(const_cast<Mutable&>(view), run); // NOLINT(cppcoreguidelines-pro-type-const-cast)
    } else {
        static_assert(
            !IteratesOverCopies<R, T> && !IndexedForCopies<R, T>,
            "A view that gives only copies of its elements may have gaps: if it has none, pass its data() and size().");
        return true;
    }
}

template <class R, class T>
auto count_of(R& view, std::span<T> run) {
    if constexpr (HasInnerAndOuter<R>) {
        const auto axis_at = [&](std::size_t d) {
            return d == 0 ? Axis(view.innerSize(), view.innerStride()) : Axis(view.outerSize(), view.outerStride());
        };
        return count_along(2, axis_at, run.size());
    } else if constexpr (requires { view.storage_order(), view.num_elements(); }) {
        // Those of Boost.MultiArray's types that have `data()` have no gaps, but their size is one dimension's.
        return std::optional<std::size_t>(view.num_elements());
    } else if constexpr (HasExtents<R>) {
        const auto axis_at = [&](std::size_t d) {
            const auto index = static_cast<decltype(view.rank())>(d);
            return Axis(view.extent(index), view.stride(index));
        };
        return count_along(static_cast<std::size_t>(view.rank()), axis_at, run.size());
    } else if constexpr (HasShape<R>) {
        const auto axis_at = [&](std::size_t d) { return axis_of_shape(view, d); };
        return count_along(static_cast<std::size_t>(rank_of_shape(view)), axis_at, run.size());
    } else {
        return run.size() < 2 || keeps_to(view, run) ? std::optional(run.size()) : std::nullopt;
    }
}

/// A view's elements, in the order in which they are stored. Throws `UsageError` if they are not adjacent.
template <Contiguous R>
auto run_of(R& view) {
    const auto size = static_cast<std::size_t>(std::size(view));
    const auto first = [&] {
        auto* data = std::data(view);
        // The `data()` of an xtensor view is that of its container.
        if constexpr (HasShape<R> && requires { data + view.data_offset(); }) data += view.data_offset();
        return data;
    };
    const std::optional<std::size_t> count = count_of(view, std::span(first(), size));
    if (!count) refuse_gaps(name_of<std::remove_cv_t<R>>());
    // Indexing may have given a copy-on-write container new memory.
    return std::span(first(), *count);
}

} // namespace ceria::detail
