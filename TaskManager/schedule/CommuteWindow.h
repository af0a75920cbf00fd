#pragma once

#include "graph/CommuteOrder.h"
#include "graph/Prefetch.h"
#include "schedule/Core.h"

#include <atomic>
#include <chrono>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Gathers commuting tasks on their way from the inbox to Core, and admits them in a better order once the row ends:
/// at any other task, when it is full, or when the program pauses. It is for Core's holder, but where noted.
class CommuteWindow {
public:
    explicit CommuteWindow(Core& core) : core_(core) {}

    [[nodiscard]] bool is_open() const { return !held_.empty(); }

    void admit(Task& task) {
        if (!may_change_places(task)) [[likely]] {
            close();
            return core_.admit(task);
        }
        held_.push_back(&task);
        order_.add(task);
        has_grown_ = true;
        if (held_.size() == most_tasks) close();
    }

    void close() {
        if (is_open()) [[unlikely]]
            admit_held();
    }

    /// Call it after each look at the inbox, if it `is_open`.
    void close_if_due() {
        if (std::exchange(has_grown_, false)) due_ = Clock::now() + pause;
        if (is_due()) close();
    }

    /// Whether someone should run Core for its sake. Any thread may ask.
    [[nodiscard]] bool is_due() const {
        const Clock::time_point due = due_.load(std::memory_order_relaxed);
        return due != never && (is_hurried_.load(std::memory_order_relaxed) || Clock::now() >= due);
    }
    /// Makes it due at once, if it is open. Any thread may call it.
    void hurry() {
        if (due_.load() != never) is_hurried_ = true;
    }

private:
    /// Well below the number of tasks at which a thread that spawns is held back.
    static constexpr std::size_t most_tasks = 4096;
    static constexpr Clock::duration pause = std::chrono::microseconds(20);
    static constexpr Clock::time_point never = Clock::time_point::max();

    [[gnu::noinline]] void admit_held() {
        const std::vector<std::uint32_t> order = order_.take();
        for (std::size_t i = 0; i < order.size(); ++i) {
            Task& task = *held_[order[i]];
            const auto ahead = [&](std::size_t tasks) {
                return i + tasks < order.size() ? held_[order[i + tasks]] : nullptr;
            };
            prefetch_for_core(task, ahead);
            core_.graph().ledgers().prefetch(ahead);
            core_.admit(task);
            core_.start_ready();
        }
        held_.clear();
        due_ = never;
        is_hurried_ = false;
    }

    Core& core_;
    std::vector<Task*> held_;
    CommuteOrder order_;
    bool has_grown_ = false;
    alignas(cache_line) std::atomic<Clock::time_point> due_{never};
    std::atomic<bool> is_hurried_{false};
};

} // namespace ceria::detail
