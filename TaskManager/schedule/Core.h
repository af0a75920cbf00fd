#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Awareness.h"
#include "schedule/Courier.h"
#include "schedule/Dispatcher.h"
#include "schedule/Lane.h"
#include "schedule/Ledger.h"
#include "schedule/Lookahead.h"
#include "schedule/Placement.h"
#include "schedule/Setback.h"

#include <ceria/DeviceInfo.h>
#include <ceria/Stats.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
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
    /// The native functions of a list that has not been answered have all been called.
    void enqueued(TaskList& list);
    /// The device has answered its oldest list.
    void replied(std::uint16_t device);
    void devices_found(std::span<const DeviceInfo> devices, StoredCosts costs, std::exception_ptr error);
    void built(const Build& build);
    void grown(std::uint16_t device, const std::exception_ptr& error) { lanes_[device]->grown(error); }

    /// Starts all that can start. Only a list that fills up is sent.
    void start_ready();
    /// The same, and then sends the lists that devices have room for.
    void advance();

    Awareness& awareness() { return awareness_; }
    Ledger& ledger() { return ledger_; }
    Graph& graph() { return graph_; }
    [[nodiscard]] const Lanes& lanes() const { return lanes_; }
    Courier& courier() { return courier_; }
    [[nodiscard]] StoredCosts costs() const { return placement_.costs(); }
    /// Without the counts of programs, which Core does not keep.
    [[nodiscard]] Stats stats() const;
    [[nodiscard]] std::uint64_t tasks_ended() const { return tasks_ended_; }
    [[nodiscard]] bool is_idle() { return graph_.root().unfinished == 0; }
    [[nodiscard]] bool has_busy_device() const;
    [[nodiscard]] bool has_device_tasks() const { return !lookahead_.is_empty(); }
    /// Whether some unfinished task may use a device, and one of the devices is a working card.
    [[nodiscard]] bool has_work_for_a_card() const { return (cards_ & working_) != 0 && has_device_tasks(); }
    /// From now on a task runs as its CPU function or fails. For when the drivers are about to be torn down.
    void close_devices() { are_devices_closed_ = true; }

private:
    enum class Discovery : std::uint8_t { not_started, running, done };

    void consider(Task& task);
    void resume(std::span<Task* const> tasks);
    void work_through_agenda();
    void proceed(Task& task);
    void start(Task& task);
    void start_chore(Task& task);
    void start_on_host(Task& task);
    bool make_host_room(Task& task, std::size_t copies, bool is_for_device);
    void give_outputs_to_host(Task& task);
    void announce(Task& task);
    void release_followers(Task& task);
    static bool waits_for_predecessors(Task& task);
    void conclude_unrun(Task& task);
    void finish_run(Task& task);
    void conclude(Task& task);
    void end(Task& task);

    // In CoreDevices.cc.
    bool start_on_device(Task& task);
    bool awaits_devices(Task& task);
    bool retry_builds(Task& task);
    [[nodiscard]] Places able_to_run(const Task& task) const;
    [[nodiscard]] Places allowed_for(const Task& task) const {
        return able_to_run(task) & working_ & ~task.booking.excluded;
    }
    [[nodiscard]] bool has_device_for(const Task& task) const;
    void unplace(Task& task);
    bool place(Task& task);
    std::optional<Places> candidates_for(Task& task);
    bool add_to_list(Task& task, Lane& lane, Binder& binder);
    bool find_folds(Task& task, Lane& lane, const Binding& binding);
    bool gather_for_device(Task& task, const Lane& lane, const Binding& binding);
    [[nodiscard]] bool must_pass_host(const Access& access, const Segment& segment, const Lane& lane,
                                      std::uint16_t device) const;

    // In CoreBundles.cc.
    void start_bundle(Task& task);
    bool start_whole(Task& task);
    static std::int16_t device_near(const Task& task, Places allowed);
    std::shared_ptr<RoutineWriter> bind_bundle(Bundle& bundle, Lane& lane) const;

    Dispatcher& dispatcher_;
    Lane::Options lane_options_;
    Directory directory_;
    Graph graph_{directory_};
    Awareness awareness_{graph_};
    Ledger ledger_{graph_, awareness_};
    Lanes lanes_;
    Places working_ = 0;    ///< The devices that have not been retired.
    Places cards_ = 0;      ///< Those that are not the host's processor.
    ByApi<Places> running_; ///< The devices that run each back end.
    Courier courier_{graph_, directory_, lanes_, dispatcher_};
    Placement placement_;
    Lookahead lookahead_;
    std::vector<Kernel*> folds_; ///< Of the task being added to a list.

    Discovery discovery_ = Discovery::not_started;
    Setback discovery_setback_;
    std::vector<Task*> awaiting_devices_;
    bool are_devices_closed_ = false;

    /// Tasks to start or conclude. A queue in place of recursion keeps the stack flat for any chain.
    std::vector<Task*> agenda_;
    std::vector<Task*> agenda_in_hand_;
    const Task* newest_ = nullptr; ///< The last task admitted since `advance`. It is only compared.
    bool has_priorities_ = false;  ///< Some task has had one, so the agenda needs sorting.

    std::uint64_t unfolded_bytes_ = 0; ///< Of private copies on the host.

    std::uint64_t tasks_ended_ = 0;
    std::uint64_t own_tasks_ended_ = 0; ///< The chores and bundles among those.
    std::uint64_t members_run_whole_ = 0;
    std::vector<std::uint64_t> tasks_run_; ///< By each CPU worker, then by the I/O workers.
};

} // namespace ceria::detail
