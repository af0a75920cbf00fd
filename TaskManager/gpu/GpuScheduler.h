#pragma once

#include "gpu/CopyCrew.h"
#include "gpu/Device.h"
#include "gpu/PinnedRanges.h"
#include "gpu/Slot.h"
#include "gpu/TaskList.h"
#include "support/Doorbell.h"

#include <boost/lockfree/spsc_queue.hpp>

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

namespace ceria::detail {

/// The thread that drives one open device. It enqueues list N in one slot, then completes list N-1 in the other.
class GpuScheduler {
public:
    struct Options {
        bool pipeline = true;
        bool fuse = true;
    };

    /// `reply` gets each list back once, in order, on the scheduler's thread.
    GpuScheduler(Device& device, const DeviceLimits& limits, Options options, CopyCrew& crew,
                 std::function<void(TaskList&)> reply);
    GpuScheduler(const GpuScheduler&) = delete;
    GpuScheduler& operator=(const GpuScheduler&) = delete;
    /// Every list must have been answered.
    ~GpuScheduler();

    /// One thread at a time may send.
    void send(TaskList& list);

    /// Changes the host ranges that are copied with no staging. Any thread may call it.
    void edit_pinned(const std::function<void(PinnedRanges&)>& edit);

private:
    void work();
    void serve(TaskList& list);
    void enqueue(TaskList& list);
    /// Completes a slot's list, if it has one, and replies. If `yields` it gives up when another list arrives.
    void complete(Slot& slot, bool yields);
    bool await(Ticket& ticket, bool yields);
    void fail(const std::exception_ptr& error);
    void match_arenas(const TaskList& list);
    [[nodiscard]] bool has_mail() const { return mailbox_.read_available() != 0; }

    Device& device_;
    bool waits_asleep_;
    bool pipeline_;
    std::function<void(TaskList&)> reply_;

    std::array<Slot, slot_count> slots_;
    std::size_t current_ = 0; ///< The slot for the next list. The other holds the list before it, if that is in flight.
    std::uint64_t arena_generation_ = 0;
    std::size_t arena_count_ = 0;
    std::uint64_t failed_era_ = 0;
    std::exception_ptr failure_;

    std::mutex pinned_mutex_;
    PinnedRanges pinned_;

    boost::lockfree::spsc_queue<TaskList*, boost::lockfree::capacity<most_lists_sent>> mailbox_;
    Doorbell doorbell_;
    std::atomic<bool> stopping_{false};
    std::thread thread_;
};

} // namespace ceria::detail
