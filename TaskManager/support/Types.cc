#include "support/Types.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace ceria::detail {

namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "A long double must hold any 64-bit integer.");

/// Calls `visit` with a zero of the scalar's C++ type.
template <class Visit>
auto with_type(Scalar scalar, Visit visit) {
    switch (scalar) {
    case Scalar::boolean: return visit(bool{});
    case Scalar::i8: return visit(std::int8_t{});
    case Scalar::u8: return visit(std::uint8_t{});
    case Scalar::i16: return visit(std::int16_t{});
    case Scalar::u16: return visit(std::uint16_t{});
    case Scalar::i32: return visit(std::int32_t{});
    case Scalar::u32: return visit(std::uint32_t{});
    case Scalar::i64: return visit(std::int64_t{});
    case Scalar::u64: return visit(std::uint64_t{});
    case Scalar::f32: return visit(float{});
    default: return visit(double{});
    }
}

bool is_byte(Scalar scalar) {
    return scalar == Scalar::i8 || scalar == Scalar::u8;
}

/// C++20 has no `half`, so programs keep one in 16 bits of another type.
bool is_convertible(const Type& type) {
    return type.is_number && type.scalar != Scalar::f16;
}

bool stands_for(Scalar given, Scalar wanted) {
    if (is_byte(wanted)) return is_byte(given) || given == Scalar::boolean;
    return given == wanted || (wanted == Scalar::f16 && given == Scalar::u16);
}

template <class To, class From>
bool store(From number, void* to) {
    const auto exact = static_cast<long double>(number);
    const bool in_range = exact >= static_cast<long double>(std::numeric_limits<To>::lowest()) &&
                          exact <= static_cast<long double>(std::numeric_limits<To>::max());
    constexpr bool may_round = std::is_floating_point_v<From> && std::is_floating_point_v<To>;
    if (!in_range && !(may_round && !std::isfinite(exact))) return false;
    const auto converted = static_cast<To>(number); // NOLINT(bugprone-signed-char-misuse): it is a number
    if (!may_round && static_cast<long double>(converted) != exact) return false;
    std::memcpy(to, &converted, sizeof converted);
    return true;
}

/// Whether the scalars agree where both are known, and the sizes where they are not.
bool is_same_kind(const Type& given, std::size_t bytes, const Type& wanted) {
    if (!given.is_plain || !wanted.is_plain) return given.name == wanted.name;
    if (wanted.size == 0) return true;
    if (given.scalar == Scalar::none) return !is_convertible(wanted) && given.size == wanted.size;
    if (wanted.scalar == Scalar::none) return !given.is_number && given.size == wanted.size;
    if (!stands_for(given.scalar, wanted.scalar)) return false;
    if (wanted.is_number) return true;
    return given.is_number ? bytes % wanted.size == 0 : given.size == wanted.size;
}

} // namespace

bool mixes_flat_and_padded(const Type& given, const Type& wanted) {
    return stands_for(given.scalar, wanted.scalar) &&
           ((given.is_number && wanted.may_be_padded) || (given.may_be_padded && wanted.is_number));
}

bool holds_elements(const Type& given, std::size_t bytes, const Type& wanted) {
    return is_same_kind(given, bytes, wanted) && !mixes_flat_and_padded(given, wanted);
}

bool feeds_value(const Type& given, std::size_t bytes, const Type& wanted) {
    if (is_convertible(wanted)) return given.is_number && bytes == given.size;
    // The bits of a `half` may come in a struct, but an integer would be taken for a number.
    if (wanted.is_number && given.is_number) return false;
    // One vector's worth of scalars cannot be mistaken for packed triples.
    return bytes == wanted.size && is_same_kind(given, bytes, wanted);
}

bool is_copied_verbatim(const Type& given, const Type& wanted) {
    return !is_convertible(wanted) || given.scalar == wanted.scalar;
}

bool copy_value(const Type& given, const void* from, const Type& wanted, void* to) {
    if (is_copied_verbatim(given, wanted)) {
        std::memcpy(to, from, wanted.size);
        return true;
    }
    return with_type(given.scalar, [&](auto number) {
        std::memcpy(&number, from, sizeof number);
        return with_type(wanted.scalar, [&](auto zero) { return store<decltype(zero)>(number, to); });
    });
}

std::string number_text(const Type& type, const void* number) {
    return with_type(type.scalar, [&](auto value) {
        std::memcpy(&value, number, sizeof value);
        return fmt::format("{}", +value);
    });
}

} // namespace ceria::detail
