#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>

namespace ceria::detail {

/// Data that different threads write is kept this far apart.
inline constexpr std::size_t cache_line = 64;

using Clock = std::chrono::steady_clock;

/// Tells the core that this thread is only waiting.
inline void relax() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// Starts to pull so many cache lines into this core's cache. It is a hint, so any address will do.
template <std::size_t Lines>
void prefetch_lines(const void* first) {
    for (std::size_t i = 0; i < Lines; ++i) {
        const char* const line = static_cast<const char*>(first) + i * cache_line;
#if defined(__x86_64__)
        // Compilers emit this only for a named processor; the few that lack it ignore it.
        asm volatile("prefetchw %0" : : "m"(*line));
#else
        __builtin_prefetch(line, 1);
#endif
    }
}

/// The same for [begin, end).
inline void prefetch_for_write(const void* begin, const void* end) {
    for (const char* line = static_cast<const char*>(begin); line < end; line += cache_line) prefetch_lines<1>(line);
}

/// Prefetches the room into which a vector will grow a few elements from now.
template <class Vector>
void prefetch_ahead(const Vector& vector) {
    constexpr std::size_t distance = 4 * cache_line;
    if ((vector.capacity() - vector.size()) * sizeof(*vector.data()) < distance + 2 * cache_line) return;
    const char* const line = reinterpret_cast<const char*>(vector.data() + vector.size()) + distance;
    prefetch_for_write(line, line + 2 * cache_line);
}

/// The pauses of one busy wait. They lengthen, since polling slows the thread that shares the core and the one that
/// writes what is polled. Now and then one offers the core to other threads, since the awaited one may need it.
class Backoff {
public:
    void pause() {
        if (++pauses_ % 64 == 0) return std::this_thread::yield();
        for (unsigned rest = std::min(1 + pauses_ / 8, 6U); rest > 0; --rest) relax();
    }

private:
    unsigned pauses_ = 0;
};

/// Polls `ready` for about `patience`, and says whether it came true.
template <class Ready>
bool spin_until(Clock::duration patience, Ready ready) {
    if (ready()) return true;
    const Clock::time_point deadline = Clock::now() + patience;
    Backoff backoff;
    do {
        backoff.pause();
        if (ready()) return true;
    } while (Clock::now() < deadline);
    return false;
}

/// A lock for sections so short that sleeping would cost more than waiting.
class SpinLock {
public:
    bool try_lock() {
        return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
    }
    void lock() {
        if (held_.exchange(true, std::memory_order_acquire)) wait_for_lock();
    }
    void unlock() { held_.store(false, std::memory_order_release); }

private:
    [[gnu::noinline]] void wait_for_lock() {
        for (Backoff backoff; !try_lock();) backoff.pause();
    }

    std::atomic<bool> held_{false};
};

/// Orders this thread's earlier stores before its later loads. Two threads that each publish something, call this and
/// then look for the other's cannot both miss it, which is how no wake-up gets lost.
inline void full_fence() {
#ifdef __SANITIZE_THREAD__
    // ThreadSanitizer does not model fences, and g++ refuses them under it.
    std::atomic<int> unused{0};
    unused.fetch_add(1);
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

} // namespace ceria::detail
