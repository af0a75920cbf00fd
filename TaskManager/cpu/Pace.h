#pragma once

#include "graph/Task.h"
#include "support/SpinLock.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace ceria::detail {

/// Remembers which CPU functions are quick: done sooner than another core could be handed them. It is only a guess,
/// shared without order, and functions may collide in it.
class Pace {
public:
    using Key = std::uint8_t;

    static constexpr Clock::duration quick = std::chrono::nanoseconds(750);

    /// Stands for the code of the task's phase.
    static Key key_of(const Task& task) {
        const void* code = nullptr;
        if (task.phase == Task::Phase::epilogue) {
            code = task.has_post() ? &task.extras->post.type() : task.owns_callable() ? &task.callable.type() : nullptr;
        } else {
            code = task.function == &task.callable ? static_cast<const void*>(&task.callable.type()) : task.function;
        }
        return static_cast<Key>(address_of(code) * 0x9E3779B97F4A7C15U >> 56U);
    }

    [[nodiscard]] bool is_quick(Key key) const { return credit_[key].load(std::memory_order_relaxed) >= trusted; }

    /// Notes one measured run. It takes several quick ones to make up for a slow one.
    void note(Key key, Clock::duration time) {
        const int before = credit_[key].load(std::memory_order_relaxed);
        const int after = time <= quick ? std::min(before + 1, most) : time <= 16 * quick ? std::max(before - 4, 0) : 0;
        if (after != before) credit_[key].store(static_cast<std::uint8_t>(after), std::memory_order_relaxed);
    }

private:
    static constexpr int trusted = 16;
    static constexpr int most = 32;

    std::array<std::atomic<std::uint8_t>, 256> credit_{};
};

} // namespace ceria::detail
