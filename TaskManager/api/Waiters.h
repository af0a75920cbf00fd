#pragma once

#include "support/Bytes.h"
#include "support/Doorbell.h"

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace ceria::detail {

/// The threads that wait outside the CPU workers. A server may have dozens, each for a request of its own, so an end
/// wakes few besides its own waiter, and only some of them spin. Thread-safe.
class Waiters {
public:
    /// A bit for each doorbell.
    using Bells = std::uint64_t;
    static constexpr Bells all = UINT64_MAX;

    /// Lets a thread spin while it lives, if it is true.
    class SpinPermit {
    public:
        explicit SpinPermit(Waiters& waiters) : waiters_(waiters), is_given_(waiters.permits_left_-- > 0) {}
        SpinPermit(const SpinPermit&) = delete;
        SpinPermit& operator=(const SpinPermit&) = delete;
        ~SpinPermit() { ++waiters_.permits_left_; }

        explicit operator bool() const { return is_given_; }

    private:
        Waiters& waiters_;
        bool is_given_;
    };

    explicit Waiters(int most_spinning) : permits_left_(most_spinning) {}

    /// Those to ring when a task or a group has ended. The first is for the threads that wait for anything else.
    static Bells bells_for(const void* subject) { return 1U | Bells{1} << index_of(subject); }
    /// `subject` is the task or the group that is waited for, or null.
    Doorbell& doorbell_for(const void* subject) {
        const unsigned index = index_of(subject);
        if ((used_.load(std::memory_order_relaxed) >> index & 1U) == 0) used_ |= Bells{1} << index;
        return doorbells_[index];
    }

    /// Each sleeper costs a system call, so idle threads may `help` meanwhile.
    void ring(Bells bells) {
        full_fence();
        Bells sleeping = 0;
        for (bells &= used_; bells != 0; bells &= bells - 1)
            sleeping |= doorbells_[std::countr_zero(bells)].has_sleepers() ? bells & -bells : 0;
        if (sleeping == 0) return;
        due_ |= sleeping;
        while (help()) {
        }
    }
    /// Rings one that is due, if there is one.
    bool help() {
        Bells due = due_.load(std::memory_order_relaxed);
        while (due != 0 && !due_.compare_exchange_weak(due, due & (due - 1))) {
        }
        if (due != 0) doorbells_[std::countr_zero(due)].ring();
        return due != 0;
    }

private:
    static unsigned index_of(const void* subject) {
        return static_cast<unsigned>(address_of(subject) * 0x9E3779B97F4A7C15 >> 58U);
    }

    std::array<Doorbell, 64> doorbells_;
    alignas(cache_line) std::atomic<Bells> used_{0};
    std::atomic<Bells> due_{0};
    alignas(cache_line) std::atomic<int> permits_left_;
};

} // namespace ceria::detail
