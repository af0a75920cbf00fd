#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace ceria::detail {

enum class Scalar : std::uint8_t { none, boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64 };

/// What Ceria knows of a C++ or kernel type when it matches an argument to a parameter.
struct Type {
    Scalar scalar = Scalar::none; ///< The number it is or, for a vector or array, is made of. `none` for a struct.
    bool is_number = false;       ///< A single number.
    bool is_plain = true;         ///< Copying its bytes copies it.
    std::uint32_t alignment = 1;
    std::size_t size = 0; ///< 0 for `void`.
    std::string_view name;
};

template <class T>
struct Innermost {
    using type = std::remove_cv_t<T>;
};
template <class T, std::size_t N>
struct Innermost<T[N]> : Innermost<std::remove_cv_t<T>> {}; // NOLINT(modernize-avoid-c-arrays)
template <class T, std::size_t N>
struct Innermost<std::array<T, N>> : Innermost<std::remove_cv_t<T>> {};

template <class T>
consteval Scalar scalar_of() {
    if constexpr (std::is_enum_v<T>) {
        return scalar_of<std::underlying_type_t<T>>();
    } else if constexpr (std::is_same_v<T, bool>) {
        return Scalar::boolean;
    } else if constexpr (std::is_integral_v<T>) {
        constexpr bool is_signed = std::is_signed_v<T>;
        if (sizeof(T) == 1) return is_signed ? Scalar::i8 : Scalar::u8;
        if (sizeof(T) == 2) return is_signed ? Scalar::i16 : Scalar::u16;
        if (sizeof(T) == 4) return is_signed ? Scalar::i32 : Scalar::u32;
        if (sizeof(T) == 8) return is_signed ? Scalar::i64 : Scalar::u64;
        return Scalar::none;
    } else if constexpr (std::is_same_v<T, float>) {
        return Scalar::f32;
    } else {
        return std::is_same_v<T, double> ? Scalar::f64 : Scalar::none;
    }
}

/// g++ and clang++ both end this function's own name with `T = <type>]`.
template <class T>
constexpr auto name_of() {
    const std::string_view function = __PRETTY_FUNCTION__;
    const std::size_t first = function.find("T = ") + 4;
    return function.substr(first, function.size() - 1 - first);
}

template <class T>
inline constexpr Type type_of{scalar_of<typename Innermost<T>::type>(),
                              scalar_of<T>() != Scalar::none,
                              std::is_trivially_copyable_v<T>,
                              alignof(T),
                              sizeof(T),
                              name_of<T>()};

} // namespace ceria::detail
