#pragma once

#include "gpu/AdoptedArrays.h"
#include "gpu/CopyCrew.h"
#include "gpu/Device.h"
#include "gpu/DeviceTrace.h"
#include "gpu/ImageCache.h"
#include "gpu/ListProgress.h"
#include "gpu/Lull.h"
#include "gpu/PinnedRanges.h"
#include "gpu/Planner.h"
#include "gpu/Retirement.h"
#include "gpu/Slot.h"
#include "gpu/StragglerQueues.h"
#include "gpu/TaskList.h"
#include "support/Doorbell.h"
#include "support/Thread.h"

#include <boost/lockfree/spsc_queue.hpp>

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <shared_mutex>

namespace ceria::detail {

/// The thread that drives one open device. It enqueues list N in one slot, then completes list N-1 in the other.
class GpuScheduler {
public:
    struct Options {
        bool pipeline = true;
        bool fuse = true;
        std::uint64_t device_memory = 0;
    };

    /// Hears of lists, in order, on the scheduler's thread.
    class Listener {
    public:
        /// Only for a list that `has_natives`, which have all been called, and whenever a `Lull` releases the next.
        virtual void enqueued(TaskList& list) = 0;
        /// The last list has only a download left, of a millisecond or two.
        virtual void nearly_done() = 0;
        /// Gets each list back once. `is_idle` is whether the thread has no other to see to.
        virtual void reply(TaskList& list, bool is_idle) = 0;
        /// Gets each straggler back once, after its list.
        virtual void reply(Straggler& straggler) = 0;
        /// The device has had no list for a while.
        virtual void idle(std::uint16_t device) = 0;
        /// The device's `Merger` has something to build.
        virtual void wishes_to_merge(std::uint16_t device) = 0;
        /// The device is retired. The listener should `try_to_end` that, if the driver may still be called.
        virtual void offer_return(std::uint16_t device, Retirement& retirement) = 0;

    protected:
        ~Listener() = default;
    };

    /// `trace` may be null.
    GpuScheduler(Device& device, const DeviceLimits& limits, Options options, CopyCrew& crew, AdoptedArrays& adopted,
                 Listener& listener, std::unique_ptr<DeviceTrace> trace);
    GpuScheduler(const GpuScheduler&) = delete;
    GpuScheduler& operator=(const GpuScheduler&) = delete;
    /// Every list and straggler must have been answered.
    ~GpuScheduler() { stop(); }

    void stop();
    /// Whether a kernel has run past its timeout and has not been seen to end.
    [[nodiscard]] bool is_retired() const { return retirement_.is_on(); }

    /// One thread at a time may send.
    void send(TaskList& list);
    /// Wakes the thread for a list that is likely to come. Any thread may call it.
    void rouse();
    ListProgress& progress() { return progress_; }

    /// Any other thread holds this while it calls the driver, which could otherwise wait for a kernel that never ends.
    /// Throws `DeviceError` while the device is retired.
    [[nodiscard]] std::shared_lock<std::shared_mutex> pass();
    /// Frees one of the device's blocks, as soon as that cannot wait for such a kernel. Any thread may call it.
    void dispose_of(std::unique_ptr<PinnedBlock> block);

    /// Makes the staging memory that ordinary lists need. Any thread may call it.
    void warm_up() {
        const auto held = pass();
        staging_.reserve(12);
    }

    /// Builds the merged modules that are due, with these kernels in them too. Any thread may call it.
    void merge(std::span<const Kernel* const> kernels = {});

    /// Frees the staging memory that no list uses, but for what `warm_up` made if `stays_warm`. Any thread may call it.
    void trim(bool stays_warm) {
        const auto held = pass();
        staging_.trim(stays_warm);
        images_.trim();
    }
    ImageCache& images() { return images_; }
    /// Has `Listener::idle` called once more, if no list comes first. Any thread may call it.
    void watch_for_idleness();

    /// Changes the host ranges that are copied with no staging. Any thread may call it.
    void edit_pinned(const std::function<void(PinnedRanges&)>& edit);

private:
    [[nodiscard]] std::shared_lock<std::shared_mutex> pass_gate();
    void work();
    void await_list();
    void serve(TaskList& list);
    /// Returns false if the list has expired.
    bool enqueue(TaskList& list);
    bool ends_within(Ticket& ticket, Clock::duration limit);
    void retire(Slot& slot);
    /// Completes a slot's list, if it has one, and replies. If `yields` it gives up when another list is due.
    void complete(Slot& slot, bool yields);
    bool await(Ticket& ticket, bool yields);
    void fail(const std::exception_ptr& error);
    [[nodiscard]] bool has_mail() const { return mailbox_.read_available() != 0; }

    Device& device_;
    bool waits_asleep_;
    Options options_;
    AdoptedArrays& adopted_;
    Listener& listener_;

    std::unique_ptr<DeviceTrace> trace_;
    Planner planner_;
    Lull lull_;
    ImageCache images_;
    StagingPool staging_;
    std::array<Slot, slot_count> slots_;
    StragglerQueues stragglers_{device_, [this](Straggler& straggler) { listener_.reply(straggler); }};
    std::array<Interval, slot_count> enqueueing_{}; ///< When each slot's list was.
    std::size_t current_ = 0; ///< The slot for the next list. The other holds the list before it, if that is in flight.
    Clock::time_point oldest_since_; ///< When the oldest list in flight became that.
    Clock::duration idle_after_;     ///< It grows when lists come after all, since taking memory again is slow.
    bool has_been_idle_ = false;
    std::uint16_t index_ = 0; ///< The device's, as its lists give it.
    std::uint64_t era_ = 0;   ///< Of the last list.
    std::uint64_t failed_era_ = 0;
    std::exception_ptr failure_;

    Retirement retirement_{device_};
    std::shared_mutex gate_; ///< Closed during a launch with a timeout.
    std::mutex pinned_mutex_;
    PinnedRanges pinned_;

    /// A fault sends one list more, only to have it turned back.
    boost::lockfree::spsc_queue<TaskList*, boost::lockfree::capacity<most_lists_sent + 1>> mailbox_;
    Doorbell doorbell_;
    ListProgress progress_;
    std::atomic<bool> is_roused_{false};
    std::atomic<bool> may_hold_spare_memory_{false};
    std::atomic<bool> stopping_{false};
    Thread thread_;
};

} // namespace ceria::detail
