#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Awareness.h"
#include "schedule/Completions.h"
#include "schedule/DataMover.h"
#include "schedule/DeviceProxy.h"
#include "schedule/DeviceRoster.h"
#include "schedule/DeviceRouter.h"
#include "schedule/Dispatcher.h"
#include "schedule/ExpressLane.h"
#include "schedule/HostCopies.h"
#include "schedule/LateEnds.h"
#include "schedule/Lender.h"
#include "schedule/Lookahead.h"
#include "schedule/Placement.h"
#include "schedule/Rounds.h"

#include <ceria/DeviceInfo.h>
#include <ceria/Stats.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

namespace ceria::detail {

/// Decides what runs where and when. A state machine for one thread at a time: messages come in, `advance` sends
/// work out. It never blocks, copies a range, or calls a driver or the program's code.
class Core {
public:
    Core(Dispatcher& dispatcher, unsigned cpu_workers, DeviceProxy::Options proxy_options);

    /// The order of these calls is the serial order.
    void admit(Task& task);
    /// For a child that the CPU workers have queued or started by themselves. They will hand it back.
    void admit_started(Task& child);
    /// Ends the epoch of the tasks admitted so far.
    void close_epoch();
    /// A host worker has done the task's phase. What the task spawned must have been admitted.
    void returned(Task& task);
    /// A list that has not been answered is with the driver, and its native functions have all been called.
    void enqueued(TaskList& list);
    /// The device has answered its oldest list.
    void replied(std::uint16_t device);
    /// The same for a straggler, whose list it has answered.
    void replied(const Straggler& straggler);
    /// The kernel for which the device was retired has ended.
    void reinstate(std::uint16_t device) { roster_.reinstate(device); }
    void devices_found(std::span<const DeviceInfo> devices, StoredCosts costs, std::exception_ptr error);
    void built(const Build& build);
    void grown(std::uint16_t device, const std::exception_ptr& error) { proxies_[device]->grown(error); }
    /// Gives back a device's arenas that hold nothing. Returns false if its driver may not be called.
    bool trim(std::uint16_t device);
    [[nodiscard]] bool may_call_driver_of(std::uint16_t device) const {
        return !router_.is_closed() && !proxies_[device]->is_retired();
    }

    /// Drops all pointers to ended tasks, so that those may be freed.
    void forget_ended();

    /// Starts all that can start. Only a list that fills up is sent.
    void start_ready();
    /// The same, and then sends the lists that devices have room for.
    void advance();

    Awareness& awareness() { return awareness_; }
    Completions& completions() { return completions_; }
    Graph& graph() { return graph_; }
    LateEnds& late_ends() { return late_ends_; }
    [[nodiscard]] const DeviceProxies& proxies() const { return proxies_; }
    Lender& lender() { return lender_; }
    DataMover& mover() { return mover_; }
    [[nodiscard]] StoredCosts costs() const { return placement_.costs(); }
    /// Without the counts of programs, which Core does not keep.
    [[nodiscard]] Stats stats() const;
    [[nodiscard]] std::uint64_t tasks_ended() const { return tasks_ended_; }
    [[nodiscard]] bool is_idle() { return graph_.root().unfinished == 0; }
    [[nodiscard]] bool has_busy_device() const;
    /// Whether the newest tasks only fill a list that cannot leave yet.
    [[nodiscard]] bool is_filling_a_list() const { return lane_.is_filling(); }
    [[nodiscard]] bool has_device_tasks() const { return !lookahead_.is_empty(); }
    /// From now on a task runs as its CPU function or fails. For when the drivers are about to be torn down.
    void close_devices() { router_.close(); }
    [[nodiscard]] bool are_devices_closed() const { return router_.is_closed(); }

private:
    void consider(Task& task);
    void queue_if_ready(Task& task);
    void resume_lane();
    void queue_declined();
    void linger(Task& task);
    void resume(std::span<Task* const> tasks);
    void work_through_agenda();
    void proceed(Task& task);
    void start(Task& task);
    bool is_ready_to_run(Task& task);
    void start_internal(Task& task);
    void start_on_host(Task& task);
    void announce(Task& task);
    void release_followers(Task& task);
    void conclude_unrun(Task& task);
    void end_receipts(const TaskList& list, const DeviceProxy& proxy);
    void finish_on_device(Task& task);
    void finish_run(Task& task);
    void conclude(Task& task);
    void end(Task& task);

    Dispatcher& dispatcher_;
    DeviceProxy::Options proxy_options_;
    Directory directory_;
    Graph graph_{directory_};
    LateEnds late_ends_;
    Awareness awareness_{graph_};
    Completions completions_{graph_, awareness_};
    DeviceRoster roster_{dispatcher_};
    const DeviceProxies& proxies_ = roster_.proxies();
    DataMover mover_{graph_, directory_, proxies_, dispatcher_};
    Rounds rounds_{graph_, mover_};
    Placement placement_;
    HostCopies host_copies_;
    Lookahead lookahead_;

    /// Tasks to start or conclude. A queue in place of recursion keeps the stack flat for any chain.
    std::vector<Task*> agenda_;
    std::vector<Task*> agenda_in_hand_;
    std::vector<Task*> lingering_; ///< Whose successors `linger` is seeing to.
    DeviceRouter router_{graph_, directory_, roster_, placement_, mover_, host_copies_, agenda_};
    std::vector<Task*> declined_; ///< By the lane, which has linked them.
    Receipts receipts_{graph_, awareness_, completions_, lookahead_, dispatcher_};
    ExpressLane lane_{graph_, directory_, roster_, router_, receipts_, declined_};
    Lender lender_{graph_, directory_, roster_, mover_, lane_, dispatcher_};
    const Task* newest_ = nullptr; ///< The last task admitted since `advance`. It is only compared.
    bool has_priorities_ = false;  ///< Some task has had one, so the agenda needs sorting.

    std::uint64_t tasks_ended_ = 0;
    std::uint64_t own_tasks_ended_ = 0; ///< The internal tasks, bundles and continuations among those.
    std::uint64_t tasks_failed_ = 0;
    std::uint64_t members_run_whole_ = 0;  ///< In bundles that a device has answered for.
    std::vector<std::uint64_t> tasks_run_; ///< By each CPU worker, then by the I/O workers.
};

} // namespace ceria::detail
