#pragma once

#include <ceria/Argument.h>
#include <ceria/detail/Reducer.h>
#include <ceria/detail/Refusal.h>

#include <memory>
#include <type_traits>
#include <utility>

namespace ceria {

namespace detail {

/// Throws `ArgumentError`.
[[noreturn]] CERIA_API void refuse_pitched_reduction();

template <class R, class Op, class Identity, class T = std::remove_pointer_t<decltype(R::data)>>
Reduction reduction(R range, Op&& op, Identity&& identity) {
    if (range.grid.keeps_pitch) refuse_pitched_reduction();
    Reduction made{BufferArgument{elements<Mode::reduce>(std::move(range))}, nullptr};
    if constexpr (std::is_const_v<T> || std::is_same_v<T, Refused>) {
        // The range has been refused.
    } else if constexpr (!std::is_invocable_r_v<T, const std::decay_t<Op>&, T, T>) {
        static_assert(always_false<T>, "A reduction's operator takes two elements and returns one.");
    } else if constexpr (!requires { T(std::forward<Identity>(identity)); }) {
        static_assert(always_false<T>, "A reduction's identity is one element, or converts to one.");
    } else {
        made.reducer =
            reducer_of<T, std::decay_t<Op>>(std::forward<Op>(op), identity_as<T>(std::forward<Identity>(identity)));
    }
    return made;
}

} // namespace detail

/// A range to which the task contributes. It gets a private copy with `identity` in every element, and each block of a
/// CPU function gets its own. The copies are folded into the range, element by element as `old = op(old, copy)`, in
/// spawn order and then block order. So tasks that reduce to one range run side by side.
///
/// `std::plus`, `std::ranges::min` and `std::ranges::max` on numbers can fold on a device; others fold on the host.
template <class R, class Op, class Identity>
detail::Reduction reduce(R&& range, Op&& op, Identity&& identity) {
    return detail::reduction(detail::range_of(std::forward<R>(range)), std::forward<Op>(op),
                             std::forward<Identity>(identity));
}
/// As `reduce(range, op, identity)`, for `count` elements.
template <class T, class Op, class Identity>
detail::Reduction reduce(T* data, std::size_t count, Op&& op, Identity&& identity) {
    return detail::reduction(detail::range_of(data, count), std::forward<Op>(op), std::forward<Identity>(identity));
}

} // namespace ceria
