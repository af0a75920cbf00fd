#pragma once

#include "graph/Group.h"
#include "graph/Space.h"
#include "graph/Task.h"
#include "support/SpinLock.h"

#include <boost/lockfree/spsc_queue.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace ceria::detail {

class Core;

/// The messages that wait for Core. Any thread may put one in; only Core's holder takes them out.
class Inbox {
public:
    using Event = std::function<void(Core&)>;

    static constexpr std::size_t capacity = 1024;

    /// Gives a task its place in the serial order, and a count. Returns the `bulk` of all spawned so far, or 0 if there
    /// is no room.
    std::uint64_t try_spawn(Task& task) {
        const std::lock_guard lock(producers_);
        if (spawns_.write_available() == 0) return 0;
        task.add_spawners_count();
        // Under the lock, so that whoever sees it spawned can only spawn after it.
        task.state.store(Task::State::spawned, std::memory_order_release);
        const std::uint64_t number = count(task);
        spawns_.push(&task);
        return number;
    }

    /// Counts a child that reaches Core by another way.
    void count_as_spawned(Task& child) {
        const std::lock_guard lock(producers_);
        count(child);
    }

    /// Ends the present epoch. Returns its number, or 0 if there is no room.
    std::uint64_t try_close_epoch() {
        const std::lock_guard lock(producers_);
        return spawns_.push(nullptr) ? ++epochs_ : 0;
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
               !spawns_.empty();
    }

    /// Takes the oldest spawns, and returns those taken. A null stands for the end of an epoch.
    std::span<Task*> take_spawns(std::span<Task*> room) { return room.first(spawns_.pop(room.data(), room.size())); }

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
    std::uint64_t count(Task& task) {
        if (Group* group = task.group; group != nullptr) {
            group->spawned.store(group->spawned.load(std::memory_order_relaxed) + 1, std::memory_order_release);
        }
        if (task.parent != nullptr) task.parent->family.in_core.fetch_add(1, std::memory_order_relaxed);
        return spawned_ += task.bulk();
    }

    alignas(cache_line) SpinLock producers_;
    std::uint64_t spawned_ = 0;
    std::uint64_t epochs_ = 0;
    alignas(cache_line) boost::lockfree::spsc_queue<Task*, boost::lockfree::capacity<capacity>> spawns_;
    alignas(cache_line) std::atomic<Task*> returned_{nullptr};
    std::atomic<bool> has_events_{false};
    SpinLock events_lock_;
    std::vector<Event> events_;
    alignas(cache_line) std::atomic<bool> has_spaces_{false};
    SpinLock spaces_lock_;
    std::list<Space> spaces_;
};

} // namespace ceria::detail
