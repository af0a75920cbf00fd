#pragma once

#include "graph/Task.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>

namespace ceria::detail {

/// Puts off the ends of device tasks on lent memory, so that their data is still on the device for the tasks that the
/// program has yet to spawn. It is for Core's holder, but where noted.
///
/// That costs a stream of independent tasks the overlap of its downloads. So it starts only when some lent range is
/// uploaded twice though the program has not looked in between, and stops once nothing more is gained.
class LateEnds {
public:
    /// A thread is waiting for tasks while this lives.
    class Wait {
    public:
        explicit Wait(LateEnds& ends) : ends_(ends) { ++ends_.waits_; }
        Wait(const Wait&) = delete;
        Wait& operator=(const Wait&) = delete;
        ~Wait() {
            ends_.note_look();
            --ends_.waits_;
        }

    private:
        LateEnds& ends_;
    };

    /// Until this is called it holds nothing. Its caller must then run Core whenever it `is_due`.
    void allow() { is_allowed_ = true; }

    // Any thread may call these three.
    /// The program has asked whether a task has ended.
    void note_look() {
        if (!has_looked_.load(std::memory_order_relaxed)) has_looked_ = true;
    }
    [[nodiscard]] bool holds_any() const { return due_.load(std::memory_order_relaxed) != never; }
    [[nodiscard]] bool is_due() const { return holds_any() && (is_looked_at() || Clock::now() >= due_.load()); }

    /// Call it before each task is admitted, so that a look comes before the tasks that were spawned after it.
    void catch_up() {
        if (has_looked_.load(std::memory_order_relaxed)) [[unlikely]]
            take_look();
    }
    /// Call it for each task that has been linked, if it `is_on`.
    void admit(Task& task);
    /// The same after each try to start one.
    void note_start(Task& task);
    /// Nothing is held until this task has ended, since it needs earlier ones to end or shows the program that they
    /// did.
    void add_watcher(Task& task) { watchers_ += std::exchange(task.node.watches_ends, true) ? 0 : 1; }
    void drop_watcher() { --watchers_; }
    /// Whether it holds tasks that a watcher needs.
    [[nodiscard]] bool is_watched() const { return watchers_ != 0 && !held_.empty(); }

    void note_upload(std::uintptr_t lent_address) {
        Upload& last = uploads_[lent_address * 0x9E3779B97F4A7C15 >> (64 - upload_bits)];
        if (last.address == lent_address && last.looks == looks_ && is_allowed_) [[unlikely]]
            turn_on();
        last = {lent_address, looks_};
    }

    [[nodiscard]] bool is_on() const { return is_on_; }
    /// Whether the task, which is in a list, should leave its write-backs for its end.
    [[nodiscard]] bool would_hold(const Task& task) const { return is_on_ && is_free() && may_be_held(task); }
    void note_debt_put_off() { has_cost_ = true; }
    /// For a task that has succeeded on a device. Returns whether it is held.
    bool hold(Task& task) { return would_hold(task) && push(task); }
    /// The next held task that must end now, or null.
    Task* release() { return held_.empty() ? nullptr : pop(); }

private:
    struct Upload {
        std::uintptr_t address = 0;
        std::uint64_t looks = 0;
    };
    struct Held {
        Task* task;
        Clock::time_point due;
        std::uint64_t reuses; ///< How many there had been.
    };

    static constexpr Clock::time_point never = Clock::time_point::max();
    static constexpr unsigned upload_bits = 10;

    static bool may_be_held(const Task& task);
    [[nodiscard]] bool is_looked_at() const { return has_looked_.load() || waits_.load() != 0; }
    [[nodiscard]] bool is_free() const { return watchers_ == 0 && !is_looked_at(); }
    void turn_on();
    void take_look();
    bool push(Task& task);
    Task* pop();

    bool is_allowed_ = false;
    bool is_on_ = false;
    bool has_cost_ = false; ///< It has put something off since the last look.
    std::size_t watchers_ = 0;
    std::uint64_t looks_ = 1;
    std::uint64_t reuses_ = 0; ///< Tasks that have found lent data on a device.
    std::uint64_t reuses_at_look_ = 0;
    std::deque<Held> held_;
    std::size_t held_bulk_ = 0;
    std::size_t looked_for_ = 0; ///< So many of the first were held before the last look.
    /// The latest uploads, by a hash of their addresses. One that survives until it comes again is enough.
    std::array<Upload, std::size_t{1} << upload_bits> uploads_;

    alignas(cache_line) std::atomic<Clock::time_point> due_{never};
    std::atomic<bool> has_looked_{false};
    std::atomic<int> waits_{0};
};

} // namespace ceria::detail
