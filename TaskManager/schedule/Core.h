#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Dispatcher.h"
#include "schedule/Lane.h"
#include "schedule/Ledger.h"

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
    Core(Dispatcher& dispatcher, unsigned cpu_workers, Lane::Options lane_options);

    /// The order of these calls is the serial order.
    void admit(Task& task);
    /// Ends the epoch of the tasks admitted so far.
    void close_epoch();
    /// A host worker has done the task's step. What the task spawned must have been admitted.
    void returned(Task& task);
    /// The device has answered its oldest list.
    void replied(std::uint16_t device);
    void devices_found(std::span<const DeviceInfo> devices, std::exception_ptr error);
    void built(const Build& build);

    /// Starts all that can start. Only a list that fills up is sent.
    void start_ready();
    /// The same, and then sends the lists that devices have room for.
    void advance();

    Ledger& ledger() { return ledger_; }
    /// Without the counts of programs, which Core does not keep.
    [[nodiscard]] Stats stats() const;
    [[nodiscard]] std::uint64_t tasks_ended() const { return tasks_ended_; }
    [[nodiscard]] bool is_idle() { return graph_.root().unfinished == 0; }
    [[nodiscard]] bool has_busy_device() const;
    [[nodiscard]] bool has_device_tasks() const { return device_tasks_ != 0; }
    /// From now on a task runs as its CPU function or fails. For when the drivers are about to be torn down.
    void close_devices() { are_devices_closed_ = true; }

private:
    enum class Discovery : std::uint8_t { not_started, running, done };

    void consider(Task& task);
    void resume(std::span<Task* const> tasks);
    void start(Task& task);
    void start_on_host(Task& task);
    bool start_on_device(Task& task);
    bool add_to_list(Task& task, Lane& lane, Binder& binder);
    void announce_listed(Task& task);
    void release_followers(Task& task);
    [[nodiscard]] std::int16_t place(const Task& task) const;
    [[nodiscard]] bool has_device_for(const Task& task) const;
    static bool waits_for_predecessors(Task& task);
    template <class IsNeeded>
    bool gather(Task& task, IsNeeded is_needed);
    void conclude_unrun(Task& task);
    void conclude(Task& task);
    void end(Task& task);
    void drain_backlog(Lane& lane);

    Dispatcher& dispatcher_;
    Lane::Options lane_options_;
    Directory directory_;
    Graph graph_{directory_};
    Ledger ledger_{graph_};
    std::vector<std::unique_ptr<Lane>> lanes_;

    Discovery discovery_ = Discovery::not_started;
    std::exception_ptr discovery_error_;
    std::vector<Task*> awaiting_devices_;
    std::size_t device_tasks_ = 0; ///< Unfinished tasks that may use a device.
    bool are_devices_closed_ = false;

    /// Tasks to start or conclude. A queue in place of recursion keeps the stack flat for any chain.
    std::vector<Task*> agenda_;
    std::vector<Task*> agenda_in_hand_;

    std::uint64_t tasks_ended_ = 0;
    std::vector<std::uint64_t> tasks_run_; ///< By each CPU worker, then by the I/O workers.
};

} // namespace ceria::detail
