#include "schedule/Core.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <utility>

namespace ceria::detail {

using Stage = Node::Stage;

namespace {

bool may_conclude(const Task& task) {
    const Node& node = task.node;
    return node.stage == Stage::done && node.unfinished == 0 &&
           (node.children == nullptr || node.children->unfinished == 0);
}

/// In two steps, since only a task that is in the cache can tell where its segments are.
void prefetch_for_end(const std::vector<Task*>& tasks, std::size_t now) {
    if (now + 2 * prefetch_distance < tasks.size()) prefetch_for_core(*tasks[now + 2 * prefetch_distance], *tasks[now]);
    if (now + prefetch_distance >= tasks.size()) return;
    for (const Access& access : tasks[now + prefetch_distance]->accesses) {
        if (access.is_ordered()) prefetch_for_write(access.first, access.first + 1);
    }
}

const Failure* loss_among_outputs(const Task& task) {
    const Failure* loss = nullptr;
    for (const Access& access : task.accesses) {
        if (!access.writes) continue;
        for_each_segment(access, [&](const Segment& segment) {
            if (segment.mark && segment.mark->is_loss) loss = segment.mark.get();
        });
    }
    return loss;
}

void skip_if_marked(const Graph& graph, Task& task) {
    if (task.error || !graph.has_had_failure()) return;
    if (std::shared_ptr<Failure> cause = Graph::cause_to_skip(task)) {
        task.error = skipped_error(task, *cause);
        task.failure = std::move(cause);
    }
}

} // namespace

Core::Core(Dispatcher& dispatcher, unsigned cpu_workers, Lane::Options lane_options)
    : dispatcher_(dispatcher), lane_options_(lane_options), tasks_run_(cpu_workers + 1) {}

void Core::admit(Task& task) {
    task.node.restart();
    ledger_.admit(task);
    if (task.may_use_device()) ++device_tasks_;
    if (graph_.admit(task)) consider(task);
}

void Core::close_epoch() {
    if (ledger_.close_epoch()) dispatcher_.wake_waiters();
}

void Core::returned(Task& task) {
    if (const std::int32_t worker = std::exchange(task.ran_on, Task::not_run); worker != Task::not_run) {
        ++(worker == Task::ran_on_io ? tasks_run_.back() : tasks_run_[worker]);
    }
    task.node.stage = Stage::done;
    if (may_conclude(task)) conclude(task);
}

void Core::replied(std::uint16_t device) {
    Lane& lane = *lanes_[device];
    const TaskList& list = lane.replied(graph_);
    // The device gets its next list before the time is spent on this one's tasks.
    lane.flush();
    std::size_t next = 0;
    for (const TaskList::Entry& entry : list.entries) {
        for (const std::size_t end = next + entry.tasks; next < end; ++next) {
            prefetch_for_end(list.tasks, next);
            Task& task = *list.tasks[next];
            if (std::exception_ptr error = lane.outcome_of(task, entry)) task.error = std::move(error);
            conclude(task);
        }
    }
    resume(list.waiters);
    lane.retire();
}

void Core::devices_found(std::span<const DeviceInfo> devices, std::exception_ptr error) {
    discovery_ = Discovery::done;
    discovery_error_ = std::move(error);
    directory_.set_device_count(devices.size());
    for (const DeviceInfo& device : devices) {
        const auto index = static_cast<std::uint16_t>(lanes_.size());
        lanes_.push_back(std::make_unique<Lane>(index, device.name, lane_options_, directory_, dispatcher_));
    }
    resume(std::exchange(awaiting_devices_, {}));
}

void Core::built(const Build& build) {
    resume(lanes_[build.device]->built(build));
}

void Core::start_ready() {
    for (const auto& lane : lanes_) drain_backlog(*lane);
    while (!agenda_.empty()) {
        agenda_.swap(agenda_in_hand_);
        for (Task* task : agenda_in_hand_) {
            if (task->node.stage == Stage::done) {
                conclude(*task);
            } else {
                start(*task);
            }
        }
        agenda_in_hand_.clear();
    }
}

void Core::advance() {
    for (bool is_settled = false; !is_settled;) {
        start_ready();
        is_settled = true;
        for (const auto& lane : lanes_) {
            if (lane->must_evict()) lane->evict(graph_);
            lane->flush();
            if (lane->has_room() && !lane->backlog.empty()) is_settled = false;
        }
    }
}

void Core::drain_backlog(Lane& lane) {
    while (lane.has_room() && !lane.backlog.empty()) {
        Task& task = *lane.backlog.front();
        lane.backlog.pop_front();
        start(task);
    }
}

void Core::consider(Task& task) {
    Node& node = task.node;
    if (may_conclude(task)) agenda_.push_back(&task);
    if (node.stage != Stage::waiting) return;
    const bool can_follow = node.unlisted == 0 && node.chain != Node::no_chain;
    if (node.unfinished != 0 && !can_follow) return;
    node.stage = Stage::queued;
    agenda_.push_back(&task);
}

void Core::resume(std::span<Task* const> tasks) {
    agenda_.insert(agenda_.end(), tasks.begin(), tasks.end());
}

/// Every task passes here when it may be able to run, and again after each thing that it had to wait for.
void Core::start(Task& task) {
    skip_if_marked(graph_, task);
    if (!task.error && task.may_use_device()) {
        try {
            if (start_on_device(task)) return;
        } catch (const Error&) {
            task.error = std::current_exception();
        }
    }
    if ((task.error || !task.may_relay) && waits_for_predecessors(task)) return;
    if (task.error || task.is_empty) {
        conclude_unrun(task);
    } else {
        start_on_host(task);
    }
}

bool Core::waits_for_predecessors(Task& task) {
    if (task.node.unfinished == 0) return false;
    task.node.chain = Node::no_chain;
    task.node.stage = Stage::waiting;
    return true;
}

/// Sends for the segments that `is_needed(argument, segment)` and that the host lacks. If there are any, the task is
/// started again when one has come, and this returns false.
template <class IsNeeded>
bool Core::gather(Task& task, IsNeeded is_needed) {
    Task* waiter = &task;
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        for_each_segment(task.accesses[i], [&](Segment& segment) {
            if (directory_.is_home(segment) || !is_needed(i, segment)) return;
            lanes_[segment.residence.source]->fetch(segment, std::exchange(waiter, nullptr));
        });
    }
    return waiter != nullptr;
}

void Core::start_on_host(Task& task) {
    if (!lanes_.empty()) {
        // A download that is already on its way would land on top of what an `overwrite` writes. And a task that
        // follows others may yet be skipped, and must then leave its outputs as they were.
        const auto is_needed = [&](std::size_t argument, const Segment& segment) {
            return task.accesses[argument].reads || directory_.is_arriving(segment) || task.node.unfinished != 0;
        };
        if (!gather(task, is_needed)) return;
        if (graph_.has_had_failure() && loss_among_outputs(task) != nullptr && waits_for_predecessors(task)) return;
        for (const Access& access : task.accesses) {
            if (access.writes)
                for_each_segment(access, [&](Segment& segment) { directory_.forget(segment.residence); });
        }
    }
    graph_.leave_devices(task);
    if (graph_.has_had_failure()) Graph::clear_overwritten(task);
    task.node.stage = Stage::running;
    if (task.may_relay) announce_listed(task);
    if (!task.may_relay || task.relay.unblock()) dispatcher_.run_on_host(task);
}

/// Returns false if no device is to run the task: it is empty, or it is left to its CPU function.
bool Core::start_on_device(Task& task) {
    if (are_devices_closed_) {
        if (task.function != nullptr) return false;
        throw error_in<DeviceError>(task,
                                    "the program is exiting and the drivers are gone: wait for it before `main` ends");
    }
    if (discovery_ != Discovery::done) {
        if (std::exchange(discovery_, Discovery::running) == Discovery::not_started) dispatcher_.find_devices();
        awaiting_devices_.push_back(&task);
        return true;
    }
    if (!has_device_for(task)) return false;

    Node& node = task.node;
    if (node.device == Node::no_device) node.device = place(task);
    if (node.chain != node.device && waits_for_predecessors(task)) return true;
    Lane& lane = *lanes_[node.device];
    Binder* const binder = lane.binder_for(task);
    if (binder == nullptr) return true;
    if (!lane.has_room()) {
        lane.backlog.push_back(&task);
        return true;
    }
    try {
        return add_to_list(task, lane, *binder);
    } catch (const OutOfMemory&) {
        if (task.function == nullptr) throw;
        return false;
    }
}

bool Core::has_device_for(const Task& task) const {
    if (discovery_error_) std::rethrow_exception(discovery_error_);
    const std::int32_t index = task.where.index;
    if (index != Where::any_index && static_cast<std::size_t>(index) >= lanes_.size()) {
        throw error_in<NoWorker>(
            task, fmt::format("it is set to gpu({}), but the manager has {} devices", index, lanes_.size()));
    }
    if (lanes_.empty() && task.function == nullptr) {
        throw error_in<NoWorker>(task, "it needs an OpenCL device, and the manager has none: install a driver, such as "
                                       "PoCL, or let a CPU function run it");
    }
    return !lanes_.empty();
}

/// The device that it is set to, else that of its predecessors, else one that holds an output, else the least loaded.
std::int16_t Core::place(const Task& task) const {
    if (task.where.index != Where::any_index) return static_cast<std::int16_t>(task.where.index);
    if (lanes_.size() == 1) return 0;
    if (task.node.unfinished != 0) return task.node.chain;
    for (const Access& access : task.accesses) {
        if (access.writes && !access.first->residence.holders.empty()) {
            return static_cast<std::int16_t>(access.first->residence.holders.front()->device);
        }
    }
    const auto lighter = [](const auto& a, const auto& b) { return a->load() < b->load(); };
    return static_cast<std::int16_t>(std::min_element(lanes_.begin(), lanes_.end(), lighter) - lanes_.begin());
}

bool Core::add_to_list(Task& task, Lane& lane, Binder& binder) {
    const Binding& binding = binder.bind(task);
    if (task.is_empty) return false;

    const Signature& signature = binding.kernel->signature;
    const auto device = static_cast<std::uint16_t>(task.node.device);
    const auto is_needed = [&](std::size_t argument, const Segment& segment) {
        for (std::size_t i = argument; binding.reads_values && i < task.accesses.size(); ++i) {
            const bool is_same = i == argument || task.accesses[i].twin == argument;
            if (is_same && signature.parameters[i].space == AddressSpace::value) return true;
        }
        return segment.residence.source != device && (task.accesses[argument].reads || directory_.is_arriving(segment));
    };
    // With one device, whatever the host lacks is there already.
    if ((binding.reads_values || lanes_.size() > 1) && !gather(task, is_needed)) return true;

    if (!lane.add(task, binding)) {
        lane.backlog.push_front(&task);
        return true;
    }
    task.node.stage = Stage::running;
    if (graph_.has_had_failure()) Graph::clear_overwritten(task);
    // A post or a refusal can still fail the task after its kernel's turn, too late to stop what follows in a list.
    if (!binding.is_trial && !task.has_post()) announce_listed(task);
    return true;
}

void Core::announce_listed(Task& task) {
    task.node.is_listed = true;
    for (Edge& edge : task.node.successors) {
        Graph::follow(task, edge);
        if (edge.is_followed) consider(*edge.task);
    }
}

/// For a task whose worker did not pass its relay on, because it failed or had children. Its followers were cleared to
/// run before its marks were known. Those that are now skipped still go to a worker, which leaves out their function.
void Core::release_followers(Task& task) {
    for (Task* follower : task.relay.pass_on()) {
        if (follower->node.stage == Stage::running) skip_if_marked(graph_, *follower);
        if (follower->relay.unblock()) dispatcher_.run_on_host(*follower);
    }
}

/// The range owes the write-back: a task that does not run still brings home what earlier tasks left to it.
void Core::conclude_unrun(Task& task) {
    const auto is_owed = [&](std::size_t argument, const Segment& segment) {
        return task.accesses[argument].writes && (segment.writer == &task || task.has_post());
    };
    if (!gather(task, is_owed)) return;
    // If a device has lost them, this task is the one left to say so.
    if (const Failure* loss = loss_among_outputs(task)) {
        const std::string cause =
            fmt::format("{} lost what earlier tasks wrote to its output: {}", loss->report.task, loss->report.message);
        task.error = std::make_exception_ptr(error_in<DeviceError>(task, cause));
        task.failure = nullptr;
    }
    conclude(task);
}

void Core::conclude(Task& task) {
    assert(task.node.unfinished == 0);
    if (task.node.children != nullptr) Ledger::inherit(task, graph_.close_children(task));
    if (!task.needs_epilogue()) return end(task);
    graph_.leave_devices(task);
    task.step = Task::Step::epilogue;
    task.node.stage = Stage::running;
    dispatcher_.run_on_host(task);
}

void Core::end(Task& task) {
    if (task.error) {
        task.failure = graph_.fail(task);
        ledger_.log(task);
    }
    const bool is_relayed = task.state.load(std::memory_order_relaxed) == Task::State::relayed;
    if (task.may_relay && task.node.is_listed && !is_relayed) release_followers(task);
    graph_.unlink(task);
    for (const Edge& edge : task.node.successors) {
        --edge.task->node.unfinished;
        if (!edge.is_followed) --edge.task->node.unlisted;
        consider(*edge.task);
    }
    while (Task* linked = graph_.link_put_off(task)) consider(*linked);
    if (task.parent != nullptr) consider(*task.parent);
    if (task.may_use_device()) --device_tasks_;

    ++tasks_ended_;
    Group* const group = task.group;
    const std::uint64_t epoch = task.epoch;
    const bool is_awaited = task.node.is_awaited;
    dispatcher_.publish_end(task);
    if (ledger_.count_end(group, epoch) || is_awaited) dispatcher_.wake_waiters();
}

bool Core::has_busy_device() const {
    return std::any_of(lanes_.begin(), lanes_.end(), [](const auto& lane) { return lane->load() != 0; });
}

Stats Core::stats() const {
    Stats stats;
    stats.tasks = tasks_ended_;
    for (std::size_t i = 0; i < tasks_run_.size(); ++i) {
        const bool is_io = i + 1 == tasks_run_.size();
        WorkerStats& worker = stats.workers.emplace_back();
        worker.tasks = tasks_run_[i];
        worker.where = is_io ? IO_ANY : cpu(static_cast<std::int32_t>(i));
        worker.name = is_io ? "I/O" : fmt::format("CPU {}", i);
    }
    for (const auto& lane : lanes_) {
        const WorkerStats& device = stats.workers.emplace_back(lane->stats);
        stats.lists += device.lists;
        stats.launches += device.launches;
        stats.bytes_uploaded += device.bytes_uploaded;
        stats.bytes_downloaded += device.bytes_downloaded;
        stats.evictions += device.evictions;
    }
    return stats;
}

} // namespace ceria::detail
