#pragma once

#include <csignal>
#include <thread>

namespace ceria::detail {

/// Keeps the program's signal handlers, and this thread's signal stack, across driver calls that may replace them.
///
/// The program runs on meanwhile, and may get signals or install handlers. So a thread looks every millisecond, puts
/// back what a driver has replaced, and takes note of what the program has changed. Guards may overlap on any threads.
class SignalGuard {
public:
    SignalGuard();
    SignalGuard(const SignalGuard&) = delete;
    SignalGuard& operator=(const SignalGuard&) = delete;
    ~SignalGuard();

private:
    std::thread::id thread_ = std::this_thread::get_id();
    stack_t stack_{};
    std::jthread watcher_; ///< Empty if the process can have no further thread.
};

/// Call it before a kernel runs on PoCL. If the program has since installed a handler for SIGFPE, this puts the filter
/// of `DivisionFilter.h` in front of it. It costs one system call.
void shield_kernel_division();

} // namespace ceria::detail
