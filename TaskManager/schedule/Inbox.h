#pragma once

#include "graph/Group.h"
#include "graph/Space.h"
#include "graph/Task.h"
#include "schedule/SpawnRing.h"
#include "support/SpinLock.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace ceria::detail {

class Core;

/// The messages that wait for Core. Any thread may put one in; only Core's holder takes them out.
class Inbox {
public:
    using Event = std::function<void(Core&)>;

    /// Gives a task its place in the serial order, and a count, if `is_still_wanted()` once it has that place. Returns
    /// the `bulk` of all spawned so far, or 0 if it has not.
    template <class IsStillWanted>
    std::uint64_t try_spawn(Task& task, IsStillWanted is_still_wanted) {
        const std::optional<SpawnRing::Place> place = spawns_.claim();
        if (!place) return 0;
        if (!is_still_wanted()) [[unlikely]] {
            --extra_bulk_;
            spawns_.skip(*place);
            return 0;
        }
        task.add_spawners_count();
        // Only now, so that whoever sees it spawned can only spawn after it.
        task.state.store(Task::State::spawned, std::memory_order_release);
        count(task, task.bulk() - 1);
        spawns_.fill(*place, &task);
        return static_cast<std::uint64_t>(std::max<std::int64_t>(
            static_cast<std::int64_t>(*place) + 1 + extra_bulk_.load(std::memory_order_relaxed), 1));
    }

    /// Counts a child that reaches Core by another way.
    void count_as_spawned(Task& child) { count(child, child.bulk()); }

    /// Ends the present epoch. Returns its number, or 0 if there is no room.
    std::uint64_t try_close_epoch() {
        const std::lock_guard lock(epochs_lock_);
        const std::optional<SpawnRing::Place> place = spawns_.claim();
        if (!place) return 0;
        --extra_bulk_;
        spawns_.fill(*place, nullptr);
        return ++epochs_;
    }

    /// Hands back a task whose phase a host worker has done.
    void hand_back(Task& task) {
        task.next = returned_.load(std::memory_order_relaxed);
        while (!returned_.compare_exchange_weak(task.next, &task)) {
        }
    }

    /// For what is rare: a list's reply, a finished build.
    void post(Event event) {
        const std::lock_guard lock(events_lock_);
        events_.push_back(std::move(event));
        has_events_.store(true, std::memory_order_relaxed);
    }

    /// For those of `Graph::make_space`. They are no mail, since nothing happens until another message names them.
    void post(std::list<Space> fresh) {
        const std::lock_guard lock(spaces_lock_);
        spaces_.splice(spaces_.end(), fresh);
        has_spaces_.store(true, std::memory_order_relaxed);
    }
    /// Call it after taking any other messages, and before reading those.
    void take_spaces(std::list<Space>& all) {
        if (!has_spaces_.load(std::memory_order_relaxed)) return;
        const std::lock_guard lock(spaces_lock_);
        all.splice(all.end(), spaces_);
        has_spaces_.store(false, std::memory_order_relaxed);
    }

    /// Exact after a `full_fence`, and otherwise a hint.
    [[nodiscard]] bool has_mail() {
        return returned_.load(std::memory_order_relaxed) != nullptr || has_events_.load(std::memory_order_relaxed) ||
               !spawns_.is_empty();
    }

    /// A null among its entries stands for the end of an epoch.
    SpawnRing& spawns() { return spawns_; }

    /// Takes the tasks handed back, oldest first, linked through `Task::next`.
    Task* take_returned() {
        if (returned_.load(std::memory_order_relaxed) == nullptr) return nullptr;
        Task* oldest = nullptr;
        for (Task* task = returned_.exchange(nullptr, std::memory_order_acquire); task != nullptr;) {
            Task* const older = std::exchange(task->next, oldest);
            oldest = std::exchange(task, older);
        }
        return oldest;
    }

    /// Swaps the events for an empty vector.
    void take_events(std::vector<Event>& empty) {
        if (!has_events_.load(std::memory_order_relaxed)) return;
        const std::lock_guard lock(events_lock_);
        events_.swap(empty);
        has_events_.store(false, std::memory_order_relaxed);
    }

private:
    void count(Task& task, std::size_t extra_bulk) {
        if (task.group != nullptr) task.group->spawned.fetch_add(1, std::memory_order_release);
        if (task.parent != nullptr) task.parent->family.in_core.fetch_add(1, std::memory_order_relaxed);
        if (extra_bulk != 0) extra_bulk_ += static_cast<std::int64_t>(extra_bulk);
    }

    SpawnRing spawns_;
    alignas(cache_line) std::atomic<std::int64_t> extra_bulk_{0}; ///< That of all spawns, less the places claimed.
    SpinLock epochs_lock_;
    std::uint64_t epochs_ = 0;
    alignas(cache_line) std::atomic<Task*> returned_{nullptr};
    std::atomic<bool> has_events_{false};
    SpinLock events_lock_;
    std::vector<Event> events_;
    alignas(cache_line) std::atomic<bool> has_spaces_{false};
    SpinLock spaces_lock_;
    std::list<Space> spaces_;
};

} // namespace ceria::detail
