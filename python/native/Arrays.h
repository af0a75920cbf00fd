#pragma once

#include <ceria/Argument.h>

#include <nanobind/nanobind.h>

namespace ceria::python {

namespace nb = nanobind;

/// The elements of a NumPy array, as the library names them.
struct Range {
    nb::object array;          ///< It keeps them alive, and their Buffer if they have one.
    detail::Argument elements; ///< With no mode.
    bool is_fortran = false;   ///< They are stored with the first index varying fastest.
};

bool is_array(nb::handle object);

/// Throws `ArgumentError` for a dtype or strides that the library cannot name.
Range range_of_array(nb::handle array);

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
