#pragma once

#include <ceria/Argument.h>
#include <ceria/detail/Type.h>

#include <cstddef>
#include <string>

namespace ceria::detail {

/// Whether one is a single number and the other may be a padded vector of those. Nothing then says whether the numbers
/// lie in threes or in fours.
bool mixes_flat_and_padded(const Type& given, const Type& wanted);

/// Whether `bytes` of `given` elements can be used as whole elements of `wanted` without reinterpreting a number.
bool holds_elements(const Type& given, std::size_t bytes, const Type& wanted);

/// Whether `bytes` of `given` elements can feed a by-value parameter, provided that a number fits.
bool feeds_value(const Type& given, std::size_t bytes, const Type& wanted);

/// Whether `copy_value` would only copy the bytes.
bool is_copied_verbatim(const Type& given, const Type& wanted);

/// Copies a value that `feeds_value`, converting a number. Returns false if the number does not fit: only a
/// floating-point number may be rounded, and only to another one.
[[nodiscard]] bool copy_value(const Type& given, const void* from, const Type& wanted, void* to);

/// Whether it is `in` of a single integer or `bool`.
inline bool is_one_integer(const Argument& range) {
    const Type* const type = range.type;
    return range.mode == Mode::in && range.count == 1 && range.data != nullptr && type->is_number &&
           type->scalar != Scalar::f32 && type->scalar != Scalar::f64;
}

/// A number's text, for a message.
std::string number_text(const Type& type, const void* number);

} // namespace ceria::detail
