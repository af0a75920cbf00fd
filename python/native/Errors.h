#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

namespace ceria::python {

namespace nb = nanobind;

/// What a Python function has raised, as its task's error.
///
/// The library drops errors on any thread, where waiting for the GIL could deadlock. So the exception is only queued
/// then, for `free_dropped_errors`.
class FunctionError : public std::runtime_error {
public:
    /// `task` is the task's name and place.
    FunctionError(const nb::python_error& raised, const std::string& task);

    [[nodiscard]] nb::handle exception() const { return exception_->object; }

    struct Exception {
        PyObject* object;
        Exception* next_dropped;
    };

private:
    std::shared_ptr<Exception> exception_;
};

/// Needs the GIL.
void free_dropped_errors();

/// A new Python exception for an error of the library's or of a task's.
nb::object to_python(const std::exception_ptr& error);

/// Gives one to `sys.unraisablehook`, for a destructor.
void report_unraisable(const std::exception_ptr& error, const char* where) noexcept;

/// Has each call of the module raise them.
void translate_errors();

} // namespace ceria::python
