#pragma once

#include "support/Cores.h"

#include <pthread.h>

#include <functional>
#include <span>
#include <utility>

namespace ceria::detail {

/// A thread of Ceria's own. Unlike a `std::thread`, it has at least 8 MiB of stack whatever `ulimit -s` says, does not
/// inherit a binding to one core, and runs under `OnShortage::persist`.
class Thread {
public:
    Thread() = default;
    /// `work` must not throw. Throws `OutOfMemory` if the process can have no more threads.
    explicit Thread(std::function<void()> work, const Cores& cores = usable_cores());
    Thread(Thread&& other) noexcept : handle_(other.handle_), is_joinable_(std::exchange(other.is_joinable_, false)) {}
    Thread& operator=(Thread other) noexcept {
        std::swap(handle_, other.handle_);
        std::swap(is_joinable_, other.is_joinable_);
        return *this;
    }
    ~Thread() { join(); }

    /// Whether it has been started and not joined.
    explicit operator bool() const { return is_joinable_; }
    [[nodiscard]] bool is_this_thread() const { return pthread_equal(handle_, pthread_self()) != 0; }
    /// Does nothing if there is no thread.
    void join();

private:
    pthread_t handle_{};
    bool is_joinable_ = false;
};

/// Runs each job on a new thread, or on this one if there can be no more. Throws the first error once all have ended.
void run_side_by_side(std::span<const std::function<void()>> jobs);

} // namespace ceria::detail
