#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace ceria {

/// The sizes of an ND-range or a work-group, or an offset: one to three integers of any type, as in `{width, height}`.
struct Extent {
    /// No sizes. As a local size it lets Ceria choose.
    constexpr Extent() = default;

    /// The sizes, from dimension 0 on.
    template <std::integral... Size>
    constexpr Extent(Size... size) // NOLINT(google-explicit-constructor): written as a braced list
        : dimensions(sizeof...(Size)), negative((is_negative(size) || ...)) {
        static_assert(sizeof...(Size) <= 3, "An ND-range has one to three dimensions.");
        std::size_t next = 0;
        ((sizes[next++] = static_cast<std::size_t>(size)), ...);
    }

    std::array<std::size_t, 3> sizes{1, 1, 1}; ///< 1 in the dimensions that were not given.
    std::uint8_t dimensions = 0;               ///< How many sizes were given.
    bool negative = false;                     ///< A size was below zero, which `NDrange` refuses.

private:
    template <class Size>
    static constexpr bool is_negative(Size size) {
        if constexpr (std::signed_integral<Size>) return size < 0;
        return false;
    }
};

} // namespace ceria
