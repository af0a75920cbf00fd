#pragma once

#include "support/SpinLock.h"

#include <atomic>
#include <cstdint>

namespace ceria::detail {

/// A count of references, where one thread mostly adds and another drops. They write different cache lines, and the two
/// halves are put together only once the owner has called `close`.
class SplitCount {
public:
    /// The caller has a reference, or knows that the owner has not closed.
    void add() {
        if ((added_.fetch_add(one, std::memory_order_relaxed) & closed) != 0) balance_ += one;
    }
    // Of all calls of these two, one returns true: the first after which it is closed and has no reference.
    [[nodiscard]] bool drop(std::uint64_t count = 1) { return balance_.fetch_sub(count * one) == count * one + closed; }
    [[nodiscard]] bool close() { return (balance_ += added_.fetch_or(closed) + closed) == closed; }

    /// For the owner, before it closes.
    [[nodiscard]] bool is_zero() const {
        const std::uint64_t balance = balance_;
        return balance + added_ == 0;
    }

private:
    static constexpr std::uint64_t closed = 1;
    static constexpr std::uint64_t one = 2;

    alignas(cache_line) std::atomic<std::uint64_t> added_{0};
    alignas(cache_line) std::atomic<std::uint64_t> balance_{0}; ///< Minus the drops, until `close` adds the rest.
};

} // namespace ceria::detail
