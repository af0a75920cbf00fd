#pragma once

#include <ceria/Argument.h>

#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>

namespace ceria::python {

namespace nb = nanobind;

/// The elements of a NumPy array, as the library names them.
struct Range {
    nb::object array;          ///< It keeps them alive, and their Buffer if they have one.
    detail::Argument elements; ///< With no mode.
    bool is_fortran = false;   ///< They are stored with the first index varying fastest.
    bool is_on_card = false;   ///< `array` is another library's, on a card. Only `spawn` finds its elements.
};

bool is_array(nb::handle object);

/// Throws `ArgumentError` for a dtype or strides that the library cannot name.
Range range_of_array(nb::handle array);

/// Stands for such an array until then.
Range range_on_card(nb::handle array);

/// Throws `UsageError`, which names the call, unless the elements are adjacent.
std::span<const std::byte> bytes_of(const Range& range, const char* call);

/// Room for the bytes of a Python number.
union Number {
    bool truth;
    std::int64_t integer;
    std::uint64_t natural;
    double real;
    Py_complex complex;
};

/// A number or a NumPy scalar as a value, which points into `room` or `object`. Throws `ArgumentError` for all else.
detail::Argument value_of(nb::handle object, Number& room);

} // namespace ceria::python
