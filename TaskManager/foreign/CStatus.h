#pragma once

#include <ceria/Error.h>
#include <ceria/ceria_c.h>

#include <stdexcept>

namespace ceria::c {

/// What a CPU function has returned.
class FunctionError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// For a `catch` block. It keeps the message for `ceria_message`.
ceria_status status_of_current_exception() noexcept;

/// Runs the body of a call, so that no exception leaves it.
template <class Body>
ceria_status status_of(const Body& body) noexcept {
    try {
        body();
        return CERIA_OK;
    } catch (...) {
        return status_of_current_exception();
    }
}

[[noreturn]] void refuse_null(const char* name);

/// The pointer, or a `UsageError` if it is null. `name` is its parameter's.
template <class T>
T* required(T* pointer, const char* name) {
    if (pointer == nullptr) refuse_null(name);
    return pointer;
}

} // namespace ceria::c
