#pragma once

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

inline void prefetch_for_write(const char* line) {
#if defined(__x86_64__)
    // Compilers emit this only for a named processor; the few that lack it ignore it.
    asm volatile("prefetchw %0" : : "m"(*line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/// The pauses of one busy wait. Later ones offer the core to other threads, since the awaited one may need it.
class Backoff {
public:
    void pause() {
        if (++pauses_ < 64) {
            relax();
        } else {
            std::this_thread::yield();
        }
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
        for (Backoff backoff; !try_lock();) backoff.pause();
    }
    void unlock() { held_.store(false, std::memory_order_release); }

private:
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
