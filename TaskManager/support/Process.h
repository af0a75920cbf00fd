#pragma once

// What `fork` and `exit` have done to the process.

#include <ceria/detail/Exit.h>

#include <atomic>
#include <memory>

namespace ceria::detail {

/// Tells the process that made it from the children that inherit a copy through `fork`. A child has none of the other
/// threads, and has their locks as they were at that moment, so it must leave alone all that they share.
class Birthplace {
public:
    Birthplace();

    [[nodiscard]] bool is_inherited() const { return forks_.load(std::memory_order_relaxed) != forks_at_birth_; }

private:
    static inline constinit std::atomic<unsigned> forks_{0}; ///< Between the first process and this one.

    unsigned forks_at_birth_;
};

bool is_main_thread();

/// Whether the calling thread is inside `exit`. It takes a few microseconds.
bool is_exiting();

/// Has `handler` called by a thread that calls `exit`. A process has one handler, which may be called several times.
///
/// It runs before any static object is destroyed if the call reaches this library's own `exit`, or if the thread is
/// watched. The main thread is, unless another one loaded the library. Otherwise it runs only before the objects that
/// exist by now, so call this again when a driver may have made more.
void call_at_exit(void (*handler)());

/// Has that handler run before any static object is destroyed, should the calling thread call `exit`.
void watch_this_thread_for_exit();

/// Keeps something until the process ends, because freeing it would wait for ever.
void abandon(std::shared_ptr<void> remains);

} // namespace ceria::detail
