#include "Errors.h"

#include "Text.h"

#include <ceria/Error.h>

#include <atomic>
#include <cstring>
#include <new>

namespace ceria::python {

namespace {

// A list with no lock, since the process may fork at any moment.
std::atomic<FunctionError::Exception*> dropped_errors{nullptr};

void drop_later(FunctionError::Exception* exception) {
    exception->next_dropped = dropped_errors;
    while (!dropped_errors.compare_exchange_weak(exception->next_dropped, exception)) {
    }
}

// Never released, since nothing can be imported once the interpreter is exiting.
nb::handle errors_module;

nb::object from_errors_module(const char* name) {
    return errors_module.attr(name);
}

/// A compiler's log need not be UTF-8.
nb::object make_error(const char* name, const std::exception& error) {
    const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(error.what(), size, "replace"));
    if (!message.is_valid()) throw nb::python_error();
    return from_errors_module(name)(message);
}

template <class E>
bool is(const std::exception& error) {
    return dynamic_cast<const E*>(&error) != nullptr;
}

const char* class_of(const std::exception& error) {
    if (is<UsageError>(error)) return "UsageError";
    if (is<ArgumentError>(error)) return "ArgumentError";
    if (is<BuildError>(error)) return "BuildError";
    if (is<DeviceError>(error)) return "DeviceError";
    if (is<NoWorker>(error)) return "NoWorker";
    if (is<OutOfMemory>(error) || is<std::bad_alloc>(error)) return "OutOfMemory";
    if (is<Timeout>(error)) return "Timeout";
    return is<Cancelled>(error) ? "Cancelled" : "Error";
}

void set_python_error(const std::exception_ptr& error) {
    const nb::object exception = to_python(error);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

} // namespace

FunctionError::FunctionError(const nb::python_error& raised, const std::string& task)
    : std::runtime_error(text_of(from_errors_module("summary")(raised.value()))),
      exception_(new Exception{from_errors_module("detach")(raised.value(), task.c_str()).release().ptr(), nullptr},
                 drop_later) {}

void free_dropped_errors() {
    if (dropped_errors.load(std::memory_order_relaxed) == nullptr) return;
    for (FunctionError::Exception* next = dropped_errors.exchange(nullptr); next != nullptr;) {
        const std::unique_ptr<FunctionError::Exception> exception(next);
        next = exception->next_dropped;
        Py_DECREF(exception->object);
    }
}

nb::object to_python(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const FunctionError& raised) {
        return from_errors_module("copy_of")(raised.exception());
    } catch (const Skipped& skipped) {
        nb::object made = make_error("Skipped", skipped);
        if (skipped.cause()) made.attr("__cause__") = to_python(skipped.cause());
        return made;
    } catch (const std::exception& other) {
        return make_error(class_of(other), other);
    }
}

void report_unraisable(const std::exception_ptr& error, const char* where) noexcept {
    try {
        set_python_error(error);
        nb::python_error().discard_as_unraisable(where);
    } catch (nb::python_error& failure) {
        failure.discard_as_unraisable(where);
    }
}

void translate_errors() {
    errors_module = nb::module_::import_("ceria._errors").release();
    nb::register_exception_translator([](const std::exception_ptr& error, void* /*payload*/) {
        // Any other exception goes on to nanobind's own translator.
        try {
            std::rethrow_exception(error);
        } catch (const Error&) {
        } catch (const FunctionError&) {
        }
        set_python_error(error);
    });
}

} // namespace ceria::python
