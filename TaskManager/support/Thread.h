#pragma once

#include "support/Bytes.h"
#include "support/Cores.h"

#include <pthread.h>

#include <cstdint>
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

    /// Whether the calling thread is one of these, and has less than `stack_reserve` left.
    static bool is_short_of_stack() { return address_of(__builtin_frame_address(0)) - stack_end_ < stack_reserve; }

private:
    static constexpr std::size_t stack_reserve = 2 * MiB;

    static void* run(void* given);

    static inline constinit thread_local std::uintptr_t stack_end_ = 0; ///< Its lowest address.

    pthread_t handle_{};
    bool is_joinable_ = false;
};

/// The calling thread's. It is empty if that cannot be told.
std::span<const std::byte> stack_of_this_thread();

/// Runs each job on a new thread, or on this one if there can be no more. Throws the first error once all have ended.
void run_side_by_side(std::span<const std::function<void()>> jobs);

} // namespace ceria::detail
