#include "foreign/CStatus.h"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace ceria::c {

namespace {

// Plain pointers, since an `atexit` handler may make calls after the thread's objects have been destroyed.
thread_local char* copied_message = nullptr;
thread_local const char* latest_message = "";

struct FreesMessage {
    ~FreesMessage() {
        std::free(std::exchange(copied_message, nullptr));
        latest_message = "";
    }
};

template <class E>
bool is(const std::exception& error) {
    return dynamic_cast<const E*>(&error) != nullptr;
}

ceria_status status_for(const std::exception& error) {
    if (is<UsageError>(error)) return CERIA_USAGE_ERROR;
    if (is<ArgumentError>(error)) return CERIA_ARGUMENT_ERROR;
    if (is<BuildError>(error)) return CERIA_BUILD_ERROR;
    if (is<DeviceError>(error)) return CERIA_DEVICE_ERROR;
    if (is<NoWorker>(error)) return CERIA_NO_WORKER;
    if (is<OutOfMemory>(error) || is<std::bad_alloc>(error)) return CERIA_OUT_OF_MEMORY;
    if (is<Timeout>(error)) return CERIA_TIMEOUT;
    if (is<Cancelled>(error)) return CERIA_CANCELLED;
    if (is<Skipped>(error)) return CERIA_SKIPPED;
    return is<FunctionError>(error) ? CERIA_FUNCTION_ERROR : CERIA_OTHER_ERROR;
}

void keep_message(const char* message) noexcept {
    static thread_local const FreesMessage at_thread_end;
    std::free(std::exchange(copied_message, strdup(message)));
    latest_message = copied_message != nullptr ? copied_message : "the process has no memory for the error's message";
}

} // namespace

ceria_status status_of_current_exception() noexcept {
    try {
        throw;
    } catch (const std::exception& error) {
        keep_message(error.what());
        return status_for(error);
    } catch (...) {
        latest_message = "an exception that is no std::exception";
        return CERIA_OTHER_ERROR;
    }
}

void refuse_null(const char* name) {
    throw UsageError(fmt::format("`{}` is a null pointer", name));
}

} // namespace ceria::c

const char* ceria_message() {
    return ceria::c::latest_message;
}
