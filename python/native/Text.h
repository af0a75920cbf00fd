#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace ceria::python {

namespace nb = nanobind;

/// `str(object)` in UTF-8. What that cannot hold, as in some file names, is escaped.
inline std::string text_of(nb::handle object) {
    const nb::object text = nb::steal(PyObject_Str(object.ptr()));
    if (!text.is_valid()) throw nb::python_error();
    const nb::object bytes = nb::steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace"));
    if (!bytes.is_valid()) throw nb::python_error();
    return PyBytes_AS_STRING(bytes.ptr());
}

} // namespace ceria::python
