#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace ceria::detail {

/// What `operator new` does on the calling thread when the process is out of memory, for as long as this object lives.
class OnShortage {
public:
    enum Policy : bool {
        /// The usual: the program's new-handler, or `std::bad_alloc`.
        fail,
        /// For steps that cannot be left half done, such as a pass of Core. The allocation takes from the
        /// `MemoryReserve`, and once that is spent it waits until the program frees something.
        persist,
    };

    explicit OnShortage(Policy policy) : outer_(std::exchange(current_, policy)) {}
    OnShortage(const OnShortage&) = delete;
    OnShortage& operator=(const OnShortage&) = delete;
    ~OnShortage() { current_ = outer_; }

    static Policy current() { return current_; }

private:
    static inline constinit thread_local Policy current_ = fail;

    Policy outer_;
};

/// One manager's share of the address space that the process keeps back, so that the tasks under way can end when
/// memory runs out. It is never touched, so it takes no RAM. Not thread-safe.
///
/// While any share exists, a new-handler stands in front of the program's, and acts only under `OnShortage::persist`.
class MemoryReserve {
public:
    /// Throws as `grow_to` does.
    explicit MemoryReserve(std::size_t bytes);
    MemoryReserve(const MemoryReserve&) = delete;
    MemoryReserve& operator=(const MemoryReserve&) = delete;
    ~MemoryReserve();

    /// Makes this share at least that large, and takes back what a shortage has used. If there is no room it throws
    /// `OutOfMemory`, except under `OnShortage::persist`.
    void grow_to(std::size_t bytes);
    /// Whether a shortage has used some of the reserve. No new work should be accepted until `grow_to` has succeeded.
    static bool is_depleted() { return is_depleted_.load(std::memory_order_relaxed); }

private:
    class Store;

    static inline constinit std::atomic<bool> is_depleted_{false};

    std::size_t share_ = 0;
};

} // namespace ceria::detail
