#pragma once

#include "gpu/Device.h"
#include "gpu/TaskList.h"
#include "graph/Graph.h"
#include "memory/Budget.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"
#include "schedule/Dispatcher.h"
#include "schedule/Evictor.h"
#include "schedule/ListWriter.h"
#include "schedule/Pacer.h"
#include "schedule/Programs.h"
#include "schedule/Stragglers.h"
#include "support/RankedQueue.h"

#include <ceria/DeviceInfo.h>
#include <ceria/Stats.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ceria::detail {

/// Core's side of one device: its lists in flight, and the tasks that wait for room in them.
class DeviceProxy {
public:
    struct Options {
        std::size_t slots = slot_count;
        std::uint64_t budget = 0; ///< 0 for most of the device's memory.
        bool fuse = true;
        bool is_traced = false;
    };

    DeviceProxy(std::uint16_t device, const DeviceInfo& info, Options options, Graph& graph, Directory& directory,
                LateEnds& late_ends, Dispatcher& dispatcher);

    /// The entry by which it would run a task, or null.
    [[nodiscard]] const KernelEntry* entry_of(const Task& task) const { return entry_for(*task.kernel, apis); }
    /// Whether `binder_for` has returned one before.
    [[nodiscard]] bool has_binder_for(const Task& task) const {
        return task.kernel->index < binders_.size() && binders_[task.kernel->index] != nullptr;
    }
    /// As `Programs::binder_for` the task's kernel, with the task and the device in any error.
    Binder* binder_for(const Task& task) {
        return has_binder_for(task) ? binders_[task.kernel->index] : find_binder(task);
    }
    /// The same. Where that is null, `waiter` waits for the build.
    Binder* binder_or_await(const Task& task, Task& waiter) {
        Binder* const binder = binder_for(task);
        if (binder == nullptr) programs.await(*entry_of(task), waiter);
        return binder;
    }
    /// Returns the tasks that waited for this build.
    std::vector<Task*> built(const Build& build);
    [[nodiscard]] bool fuses() const { return options_.fuse; }
    // These need the device open.
    [[nodiscard]] bool works_in_place() const { return works_in_place_; }
    [[nodiscard]] const Budget& budget() const { return *budget_; }

    /// Whether a task may be added now. If not, it must `wait_for_room`.
    [[nodiscard]] bool has_room() const {
        if (is_starved_ || fault_ || (pacer_.is_ahead() && is_paced()) || (is_reserved_ && has_lists())) return false;
        // Whatever is written ahead cannot be overtaken by an urgent task that becomes ready.
        if (writer_.keeps_to_priorities()) {
            return open_->members.empty() && sent_.size() < options_.slots &&
                   (sent_.empty() || !sent_.back()->has_uncalled);
        }
        return !writer_.is_full() || sent_.size() < (open_->has_natives ? options_.slots : most_lists_sent);
    }
    /// Whether a task for which there is room may be added now, given how long it takes. This may send the open list.
    /// After a false there is no room.
    bool has_time_for(const Load& load) { return pacer_.fits(load) || make_time(); }
    /// Whether the task would lengthen a chain of slow ones in the open list too much.
    [[nodiscard]] bool is_too_deep(const Load& load, std::span<const CommandNumber> after) const {
        return pacer_.is_slow_and_narrow(load) && is_paced() && pacer_.is_too_deep(writer_.depth_after(after));
    }
    /// Ends the open list, unless it gains by other tasks passing one that is too deep. It does not if it has enough to
    /// keep the device busy, or if those would evict that one's data. Returns whether it has ended it.
    bool end_for_depth();
    void wait_for_room(Task& task);
    /// The next task that has waited, if there is room for it.
    Task* next_waiting() { return !backlog_.empty() && has_room() ? &backlog_.pop() : nullptr; }
    [[nodiscard]] bool has_waiting() const { return !backlog_.empty(); }
    /// Whether the task may be added now. If not, it waits for room.
    bool admits(Task& task) {
        if (has_room() && (backlog_.empty() || backlog_.front().priority() <= task.priority())) return true;
        wait_for_room(task);
        return false;
    }
    /// The same for an admitted task with that load, which follows those commands.
    bool admits(Task& task, const Load& load, std::span<const CommandNumber> after) {
        return (pacer_.fits(load) && !pacer_.is_slow_and_narrow(load)) || admits_slow(task, load, after);
    }

    /// Whether a task with no priority may be added now, and overtakes none that is older.
    [[nodiscard]] bool is_next(const Task& task) const {
        if (!has_room()) return false;
        if (backlog_.empty()) return true;
        const Task& first = backlog_.front();
        return first.priority() < 0 || (first.priority() == 0 && first.node.serial > task.node.serial);
    }
    /// The open list.
    [[nodiscard]] TaskList& filling() const { return *open_; }

    /// Readies the device for a task with a timeout: it has no other work, and the only copy of nothing but that task's
    /// outputs. Until then the task waits for room, and this returns false.
    bool clear_for(Task& task);
    /// Whether it still runs a kernel that is past its timeout, and may never end.
    [[nodiscard]] bool is_retired() const { return is_retired_; }
    void reinstate() { is_retired_ = false; }
    std::vector<Task*> take_waiting();

    void choose_stand_ins(const Task& task, const Binding& binding, StandIns& chosen) const {
        chosen.choose(task, binding, directory_, device_, works_in_place_ ? nullptr : &*budget_);
    }
    /// As `ListWriter::add`. After a false the task waits for room. Throws what the driver did if it cannot give that.
    bool add(Task& task, const Listing& listing);
    bool add(Task& task, ReplayWriter& replays);
    /// Call it for each task that is about to be added, unless it is express. An eviction could not wait for one.
    bool takes_as_straggler(const Task& task, const Binding& binding) {
        return stragglers_.would_take(task, binding, *open_) && !has_evicted() && !works_in_place_;
    }
    /// As `add`, for a task that it takes so.
    bool add_straggler(Task& task, const Listing& listing);
    /// As `ListWriter::add`, which needs no memory for it.
    void add(Task& task, Copy& source, const Prefix& prefix) {
        send_if_full();
        writer_.add(task, source, prefix);
    }
    /// The same for `ListWriter::stock`. After a true the task waits for the list.
    bool stock(Task& task, const Demand& demand, const std::function<bool(const Segment&)>& is_wanted);

    /// Makes sure that a segment written here is on its way home, and has `task` wait for that if it is given.
    void fetch(Segment& segment, Task* task);

    /// If a task has found device memory full, asks for more or evicts.
    void make_room(Lookahead& lookahead);
    /// A peer or the program has let go of copies here, which may have made room.
    void unpinned_by_peer() { is_starved_ = false; }
    /// The answer to `Dispatcher::grow`.
    void grown(const std::exception_ptr& error);
    /// Gives back the arenas that hold nothing, unless it is changing them already.
    void trim();
    [[nodiscard]] bool is_growing() const { return growth_.has_value(); }
    /// Until then, whatever the host lacks of what was written here is still here.
    [[nodiscard]] bool has_evicted() const { return stats.evictions != 0; }

    /// Sends the open list if a slot and the device's thread are free for it. So a lone task leaves at once, and a
    /// flood makes long lists. `newest` is as for `ListWriter::finish`.
    void flush(const Task* newest = nullptr);

    /// The program has begun to wait for its tasks, so the open list gains nothing by being held back.
    void expect_no_more() {
        if (!sent_.empty() && backlog_.empty()) sent_.back()->released_tasks = SIZE_MAX;
    }

    /// The number of the latest list that has any work.
    [[nodiscard]] std::uint64_t latest_list() const { return open_->number - (writer_.is_empty() ? 1 : 0); }
    /// Sends the list of that number now, if it is still open and the mailbox has room.
    void hurry(std::uint64_t list) {
        if (list == open_->number && sent_.size() < most_lists_sent) send();
    }
    /// The lists up to the open one may wait for the program's queues. Until they are answered `flush` sends one list
    /// at a time, which leaves a slot for `hurry`.
    void follow_program() { last_behind_program_ = open_->number; }

    /// Takes in the answer to the oldest list. After a fault, bytes that only this device held are marked.
    TaskList& replied();
    /// The same for a straggler, which it then destroys. Returns its task's error, or null.
    HeldError replied(const Straggler& answered);
    /// The error of a task in the list just answered, or null.
    HeldError outcome_of(const Task& task, const Command& command) {
        const auto* const launch = std::get_if<command::Launch>(&command.work);
        if (launch == nullptr || launch->is_trial || is_retired_ || fault_) return judge(task, command);
        ++stats.tasks;
        return nullptr;
    }
    /// The error of a task that it has a receipt for. Call it only if it `has_fault`.
    [[nodiscard]] HeldError fault_of(const Task& task) const { return in_context(task, fault_); }
    /// Reuses the list just answered, once its tasks have been dealt with.
    void recycle();
    [[nodiscard]] bool has_fault() const { return fault_ != nullptr; }

    /// Roughly how many tasks are ahead of a new one.
    [[nodiscard]] std::size_t load() const;
    /// Those among them that are in no list that has been sent.
    [[nodiscard]] std::size_t unsent() const {
        return backlog_.size() + put_back_.size() + programs.waiting() + open_->tasks();
    }
    [[nodiscard]] std::uint64_t memory_in_use() const { return directory_.arenas(device_).in_use(); }
    [[nodiscard]] bool is_busy() const { return load() != 0 || has_lists() || growth_; }

    const bool shares_cores; ///< It is the host's own processor.
    const ByApi<bool> apis;
    Programs programs;
    WorkerStats stats;
    unsigned awaited_loans = 0; ///< For each, a thread of the program's waits until earlier tasks are with the driver.

private:
    Binder* find_binder(const Task& task);
    void open_list();
    void send(const Task* newest = nullptr);
    void send_if_full();
    bool make_time();
    void count_time(const Task& task, const Load& load);
    bool admits_slow(Task& task, const Load& load, std::span<const CommandNumber> after);
    [[nodiscard]] bool gains_by_waiting() const;
    bool starve(Task& task);
    void grow(std::vector<std::uint32_t> dropped, std::span<const std::uint64_t> sizes);
    void begin_fault(const std::exception_ptr& error, bool fails_tasks);
    void end_fault_if_over();
    void lose_memory(bool fails_tasks);
    HeldError judge(const Task& task, const Command& command);
    [[nodiscard]] std::exception_ptr refusal_of(const Task& task, const LaunchShape& shape) const;
    [[nodiscard]] bool is_behind_program() const {
        return (sent_.empty() ? open_ : sent_.front())->number <= last_behind_program_;
    }
    /// Short lists would make the program wait for the device, where it has asked only to order its queue with that.
    [[nodiscard]] bool is_paced() const { return awaited_loans == 0 && !is_behind_program(); }
    [[nodiscard]] bool has_lists() const { return !sent_.empty() || !writer_.is_empty() || !stragglers_.is_empty(); }
    [[nodiscard]] bool holds_all_of(const Task& task) const;
    [[nodiscard]] std::exception_ptr in_context(const Task& task, const HeldError& error) const;

    std::uint16_t device_;
    Options options_;
    Graph& graph_;
    Directory& directory_;
    Dispatcher& dispatcher_;
    bool works_in_place_ = false;
    bool merges_ = false;

    std::vector<Binder*> binders_; ///< By the index of a command's latest entry.
    ListWriter writer_;
    Pacer pacer_;
    Stragglers stragglers_;
    RankedQueue<Task> backlog_;
    std::vector<Task*> put_back_; ///< They are too deep for the open list, and others may pass them meanwhile.
    std::unique_ptr<TaskList> open_;
    std::vector<std::unique_ptr<TaskList>> sent_; ///< The oldest first. Only a fault goes past `most_lists_sent`.
    std::unique_ptr<TaskList> answered_;
    std::vector<std::unique_ptr<TaskList>> spare_;
    std::uint64_t next_number_ = 1;
    std::uint64_t last_behind_program_ = 0;
    std::uint64_t era_ = 0;
    std::exception_ptr fault_; ///< Set until every list of the era that faulted has come back.

    bool is_reserved_ = false; ///< For a task with a timeout, until the lists so far have come back.
    bool is_retired_ = false;

    std::optional<Budget> budget_;
    Evictor evictor_;
    bool is_starved_ = false;
    bool has_sought_room_ = false; ///< Since it starved. Only an answer can change anything now.
    unsigned rounds_ = 0; ///< Of eviction since a task last got in, each of which freed too little in one piece.
    std::optional<Growth> growth_; ///< Asked for and not answered.
    std::uint64_t growth_needed_ = 0;
    bool grows_for_spare_ = false;
    bool grows_past_loans_ = false;
    /// The driver has no room for this much even on an empty device. It holds for the tasks that are waiting.
    std::uint64_t refused_bytes_ = 0;
    std::exception_ptr refusal_;
};

using DeviceProxies = std::vector<std::unique_ptr<DeviceProxy>>;

} // namespace ceria::detail
