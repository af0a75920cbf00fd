#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ceria::detail {

enum class Scalar : std::uint8_t { none, boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64 };

/// What Ceria knows of a C++ or kernel type when it matches an argument to a parameter.
struct Type {
    Scalar scalar = Scalar::none; ///< The number it is or, for a vector or array, is made of. `none` for a struct.
    bool is_number = false;       ///< A single number.
    bool is_plain = true;         ///< Copying its bytes copies it.
    bool may_be_padded = false;   ///< It is, or may be, a vector of three scalars with the size of four.
    std::uint32_t alignment = 1;
    std::size_t size = 0; ///< 0 for `void`.
    std::string_view name;
};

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

/// Whether CUDA has a vector type of this name, such as `uint2` or `double4_32a`.
constexpr bool names_cuda_vector(std::string_view name) {
    if (name.ends_with("_16a") || name.ends_with("_32a")) name.remove_suffix(4);
    if (name.empty() || name.back() < '1' || name.back() > '4') return false;
    name.remove_suffix(1);
    if (name.starts_with('u')) name.remove_prefix(1);
    return name == "char" || name == "short" || name == "int" || name == "long" || name == "longlong" ||
           name == "float" || name == "double";
}

// The vector types are known by their names and members, so that no header of theirs is needed.

template <class T>
concept OpenClVector = std::is_union_v<T> && std::is_array_v<decltype(T::s)> && name_of<T>()
.starts_with("cl_");

template <class T>
concept CudaVector = std::is_arithmetic_v<decltype(T::x)> && names_cuda_vector(name_of<T>());

/// A type with the attribute `vector_size`, such as `__m128`. `__m128i` and the like are left out: their lanes are
/// `long long` only in name.
template <class T>
concept CompilerVector = !std::is_class_v<T> && !std::is_array_v<T> && !std::is_pointer_v<T> && !std::is_union_v<T> &&
                         !std::is_same_v<std::remove_cvref_t<decltype(std::declval<T&>()[0])>, long long>;

/// `std::complex`, and those that libraries model on it.
template <class T>
concept ComplexNumber = sizeof(T) == 2 * sizeof(typename T::value_type) && requires(const T& number) {
    number.real();
    number.imag();
};

/// What a type is made of, through arrays, vectors and complex numbers.
template <class T>
struct Innermost {
    using type = T;
    static constexpr bool may_be_padded = false;
};
template <class T, std::size_t N>
struct Innermost<T[N]> : Innermost<std::remove_cv_t<T>> {}; // NOLINT(modernize-avoid-c-arrays)
template <class T, std::size_t N>
struct Innermost<std::array<T, N>> : Innermost<std::remove_cv_t<T>> {};
template <ComplexNumber T>
struct Innermost<T> : Innermost<typename T::value_type> {};
template <CudaVector T>
struct Innermost<T> : Innermost<decltype(T::x)> {};
template <OpenClVector T>
struct Innermost<T> : Innermost<decltype(T::s)> {
    /// `cl_float3` is another name for `cl_float4`.
    static constexpr bool may_be_padded = std::extent_v<decltype(T::s)> == 4;
};
template <CompilerVector T>
struct Innermost<T> : Innermost<std::remove_cvref_t<decltype(std::declval<T&>()[0])>> {
    static constexpr bool may_be_padded = sizeof(T) == 4 * sizeof(std::declval<T&>()[0]);
};

template <class T>
inline constexpr Type type_of{scalar_of<typename Innermost<std::remove_cv_t<T>>::type>(),
                              scalar_of<T>() != Scalar::none,
                              std::is_trivially_copyable_v<T>,
                              Innermost<std::remove_cv_t<T>>::may_be_padded,
                              alignof(T),
                              sizeof(T),
                              name_of<T>()};

} // namespace ceria::detail
