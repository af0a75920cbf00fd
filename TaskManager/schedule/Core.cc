#include "schedule/Core.h"

#include "graph/Blocks.h"
#include "graph/Bundle.h"
#include "graph/Cancellation.h"
#include "graph/Edges.h"
#include "graph/Prefetch.h"
#include "schedule/CountedCopy.h"
#include "schedule/Debts.h"
#include "schedule/Skipping.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <utility>

namespace ceria::detail {

using Stage = Node::Stage;

namespace {

/// In two steps, since only a task that is in the cache can tell where its segments are.
void prefetch_for_end(std::span<const TaskList::Member> rest) {
    const Task& model = *rest.front().task;
    prefetch_for_core(model, [&](std::size_t ahead) {
        return ahead + prefetch_distance < rest.size() ? rest[ahead + prefetch_distance].task : nullptr;
    });
    if (rest.size() <= prefetch_distance || model.node.is_express) return;
    for (const Access& access : rest[prefetch_distance].task->accesses) {
        // Ending touches only the start of a segment, and a prefetch does not mind a null pointer.
        prefetch_lines<2>(access.first);
    }
}

bool may_conclude(const Task& task) {
    const Node& node = task.node;
    return node.stage == Stage::done && node.unfinished == 0 && node.lingering == 0 && !task.awaits_folds() &&
           (node.children == nullptr || node.children->unfinished == 0);
}

} // namespace

Core::Core(Dispatcher& dispatcher, unsigned cpu_workers, DeviceProxy::Options proxy_options)
    : dispatcher_(dispatcher), proxy_options_(proxy_options), placement_(directory_, proxies_, cpu_workers),
      host_copies_(cpu_workers), tasks_run_(cpu_workers + 1) {}

void Core::admit(Task& task) {
    late_ends_.catch_up();
    task.node.restart();
    task.booking.excluded = 0;
    newest_ = &task;
    completions_.admit(task);
    if (task.priority() != 0) has_priorities_ = true;
    graph_.admit(task);
    if (task.may_use_device()) lookahead_.admit(task);
    if (lane_.take(task)) return;
    lane_.make_way_for(task);
    queue_declined();
    const bool is_linked = graph_.link_unless_put_off(task);
    if (task.has_settings) {
        Completions::follow_group(task);
        if (task.as<role::Continuation>() != nullptr) late_ends_.add_watcher(task);
        const InternalWork work = task.internal_work();
        if (work == InternalWork::lend) lender_.expect(*task.as<role::Own>()->loan);
        if (work == InternalWork::read_view && is_linked) mover_.send_ahead_for(task);
    }
    if (is_linked) queue_if_ready(task);
    if (late_ends_.is_on()) [[unlikely]]
        late_ends_.admit(task);
}

inline void Core::resume_lane() {
    lane_.resume();
    queue_declined();
}

/// Call it before any other task moves on, which could queue one of these first.
inline void Core::queue_declined() {
    for (Task* task : declined_) queue_if_ready(*task);
    declined_.clear();
}

void Core::admit_started(Task& child) {
    child.node.restart();
    child.node.stage = Stage::running;
    if (child.is_of_bundle()) child.parent->as<role::Replay>()->runs_again = true;
    completions_.admit(child);
    graph_.admit(child);
    lane_.make_way_for(child);
    queue_declined();
    graph_.link(child);
    placement_.started_on_cpu();
}

void Core::forget_ended() {
    graph_.for_every_segment(drop_ended_readers);
    lookahead_.forget_ended();
}

void Core::close_epoch() {
    newest_ = nullptr;
    for (const auto& proxy : proxies_) proxy->expect_no_more();
    if (completions_.close_epoch()) dispatcher_.wake_waiters(nullptr);
}

void Core::returned(Task& task) {
    if (auto* const replay = task.as<role::Replay>(); replay != nullptr && std::exchange(replay->runs_again, false))
        return dispatcher_.run_on_host(task);
    if (task.has_settings && task.extras->outside_error) task.error = std::exchange(task.extras->outside_error, {});
    const std::int32_t worker = std::exchange(task.ran_on, Task::not_run);
    if (worker != Task::not_run && task.internal_work() == InternalWork::none && task.bundle() == nullptr)
        ++(worker == Task::ran_on_io ? tasks_run_.back() : tasks_run_[worker]);
    if (task.phase == Task::Phase::function && task.where.kind != Where::Kind::io) {
        placement_.ran_on_cpu(task, task.seconds.load(std::memory_order_relaxed));
        task.seconds.store(0, std::memory_order_relaxed);
    }
    finish_run(task);
}

void Core::devices_found(std::span<const DeviceInfo> devices, StoredCosts costs, std::exception_ptr error) {
    directory_.set_device_count(devices.size());
    for (const DeviceInfo& device : devices) {
        const auto index = static_cast<std::uint16_t>(proxies_.size());
        roster_.add(
            std::make_unique<DeviceProxy>(index, device, proxy_options_, graph_, directory_, late_ends_, dispatcher_));
    }
    placement_.open(std::move(costs));
    resume(roster_.end_discovery({std::move(error), graph_.next_serial()}));
}

void Core::built(const Build& build) {
    resume(proxies_[build.device]->built(build));
}

/// What a native function throws is known long before its commands end, so its successors need not wait for that.
void Core::enqueued(TaskList& list) {
    if (!std::exchange(list.has_uncalled, false)) return;
    for (const auto& [task, command] : list.members) {
        const HeldError* const thrown = list.graph[command].thrown();
        if (thrown == nullptr || *thrown || !may_be_followed(*task) || task->loop() != nullptr) continue;
        task->node.is_listed = true;
        announce(*task);
    }
}

void Core::replied(std::uint16_t device) {
    DeviceProxy& proxy = *proxies_[device];
    const TaskList& list = proxy.replied();
    if (proxy.is_retired()) roster_.retire(device);
    for (std::size_t peer = 0; list.pins_peers && peer < proxies_.size(); ++peer) proxies_[peer]->unpinned_by_peer();
    // The device gets its next list before the time is spent on this one's tasks.
    proxy.flush();
    if (!proxy.has_fault()) placement_.completed(list);
    // First, so that whoever sees an end finds its Buffers unused.
    receipts_.drop_buffers(list);
    for (std::span rest = list.members; !rest.empty(); rest = rest.subspan(1)) {
        prefetch_for_end(rest);
        Task& task = *rest.front().task;
        if (HeldError error = proxy.outcome_of(task, list.graph[rest.front().command])) {
            task.error = std::move(error);
            late_ends_.add_watcher(task);
            // A follower that is still waiting for room must first see it end.
            for (const Edge& edge : task.node.successors) edge.task->node.chain = Node::no_chain;
        }
        if (task.has_scratch()) task.extras->scratch.release();
        if (task.error || !late_ends_.hold(task)) {
            finish_on_device(task);
        } else if (task.booking.cost != nullptr) {
            placement_.unbook(task, agenda_);
        }
    }
    if (!list.receipts.empty()) end_receipts(list, proxy);
    resume(list.waiters);
    proxy.recycle();
    if (proxy.is_retired()) resume(proxy.take_waiting());
    mover_.free_retired();
}

void Core::replied(const Straggler& straggler) {
    Task& task = *straggler.task;
    if (HeldError error = proxies_[straggler.device]->replied(straggler)) {
        task.error = std::move(error);
        late_ends_.add_watcher(task);
    } else {
        // Its successors can share the list that brings its outputs home. Any command will do for them to follow.
        task.node.commands.assign(1, 0);
        task.node.is_listed = true;
        announce(task);
    }
    finish_on_device(task);
}

void Core::end_receipts(const TaskList& list, const DeviceProxy& proxy) {
    if (proxy.has_fault()) {
        receipts_.fail(list, [&](const Task& task) { return proxy.fault_of(task); });
        tasks_failed_ += list.receipts.size();
    }
    tasks_ended_ += list.receipts.size();
    std::vector<Task*> continuations;
    receipts_.end(list, continuations);
    for (Task* continuation : continuations) consider(*continuation);
}

bool Core::trim(std::uint16_t device) {
    if (!may_call_driver_of(device)) return false;
    graph_.ledgers().tidy_all();
    proxies_[device]->trim();
    return true;
}

void Core::start_ready() {
    // Those that have waited for room go first, unless the others may outrank them.
    if (has_priorities_) work_through_agenda();
    resume_lane();
    for (const auto& proxy : proxies_) {
        while (Task* task = proxy->next_waiting()) {
            proceed(*task);
            resume_lane();
        }
    }
    work_through_agenda();
}

void Core::work_through_agenda() {
    while (!agenda_.empty()) {
        agenda_.swap(agenda_in_hand_);
        const auto goes_first = [](const Task* a, const Task* b) { return a->priority() > b->priority(); };
        if (has_priorities_ && !std::is_sorted(agenda_in_hand_.begin(), agenda_in_hand_.end(), goes_first)) {
            std::stable_sort(agenda_in_hand_.begin(), agenda_in_hand_.end(), goes_first);
        }
        for (Task* task : agenda_in_hand_) proceed(*task);
        agenda_in_hand_.clear();
    }
}

void Core::advance() {
    for (bool is_settled = false; !is_settled;) {
        late_ends_.catch_up();
        do {
            while (Task* const held = late_ends_.release()) finish_on_device(*held);
            start_ready();
        } while (late_ends_.is_watched());
        is_settled = true;
        for (const auto& proxy : proxies_) {
            proxy->make_room(lookahead_);
            // Tasks that room has just been made for should share the list that writes the evicted bytes back.
            if (!proxy->has_room() || !proxy->has_waiting()) proxy->flush(newest_);
            if (proxy->has_room() && proxy->has_waiting()) is_settled = false;
        }
    }
    newest_ = nullptr;
    lane_.forget_the_time();
}

void Core::proceed(Task& task) {
    if (task.node.stage == Stage::concluding) {
        conclude(task);
    } else {
        start(task);
        if (late_ends_.is_on()) [[unlikely]]
            late_ends_.note_start(task);
    }
}

inline void Core::consider(Task& task) { // NOLINT(misc-no-recursion): as for `linger`
    Node& node = task.node;
    if (may_conclude(task)) {
        node.stage = Stage::concluding;
        agenda_.push_back(&task);
    }
    if (node.stage == Stage::done && (node.lingering != 0 || task.awaits_folds()) && may_linger(task)) linger(task);
    if (node.stage == Stage::waiting) queue_if_ready(task);
}

inline void Core::queue_if_ready(Task& task) {
    Node& node = task.node;
    const bool can_follow = node.unlisted == 0 && node.chain != Node::no_chain;
    if (node.unfinished != 0 && !can_follow) {
        if (late_ends_.is_on() && (!node.uses_copies || node.chain == Node::no_chain)) late_ends_.add_watcher(task);
        return;
    }
    node.stage = Stage::queued;
    agenda_.push_back(&task);
}

/// Its successors need not wait for the folds. Those that have run already, behind it on a device, then linger too.
void Core::linger(Task& task) { // NOLINT(misc-no-recursion): a nested call returns at once
    task.node.lingers = true;
    lingering_.push_back(&task);
    if (lingering_.size() > 1) return;
    for (std::size_t i = 0; i < lingering_.size(); ++i) { // NOLINT(modernize-loop-convert): the loop adds to it
        Task& next = *lingering_[i];
        graph_.leave_devices(next);
        for (Edge& edge : next.node.successors) {
            follow(next, edge);
            consider(*edge.task);
        }
    }
    lingering_.clear();
}

void Core::resume(std::span<Task* const> tasks) {
    agenda_.insert(agenda_.end(), tasks.begin(), tasks.end());
}

/// Every task passes here when it may be able to run, and again after each thing that it had to wait for.
void Core::start(Task& task) {
    if (task.internal_work() != InternalWork::none && task.internal_work() != InternalWork::visit)
        return start_internal(task);
    // It is a bundle's members that are cancelled or skipped.
    const bool is_bundle = task.bundle() != nullptr;
    if (!is_bundle) {
        if (!task.error && is_called_off(task)) task.error = called_off_error(task);
        skip_if_marked(graph_, task);
    }
    if (task.has_settings && !is_ready_to_run(task)) return;
    if (task.awaits_folds() && host_copies_.are_too_many()) return router_.wait_for_earlier_reduction(task);
    if (!task.error && task.node.device != Node::on_host && (task.may_use_device() || task.is_bundle_of_kernels())) {
        const Route route = router_.route(task);
        if (route == Route::listed) {
            lane_.note_listed(task);
            announce(task);
        }
        if (route != Route::host) return;
    }
    if ((task.error || !task.may_relay) && task.node.wait_for_predecessors()) return;
    if (task.error || task.is_empty) {
        conclude_unrun(task);
    } else {
        start_on_host(task);
    }
}

/// A loop and a copy with a count must first read a value. If this returns false, the task waits for that, is in a
/// list that will read it, or is ending.
bool Core::is_ready_to_run(Task& task) {
    if (task.as<role::CountedCopy>() != nullptr && !task.error) {
        const std::optional<Route> route =
            router_.is_closed() ? std::nullopt : list_prefix(task, directory_, roster_, mover_);
        if (route == Route::listed) lane_.note_listed(task);
        return !route && settle_count(task, graph_, mover_);
    }
    if (task.loop() == nullptr) return true;
    const Round round = rounds_.begin(task, proxies_.size());
    if (round == Round::none) conclude_unrun(task);
    return round == Round::runs;
}

void Core::start_internal(Task& task) {
    const Access& range = task.accesses.front();
    const InternalWork work = task.internal_work();
    if (work == InternalWork::lend) {
        if (lender_.start(task)) finish_run(task);
        return;
    }
    if (work == InternalWork::read_view) skip_if_marked(graph_, task);
    if (work == InternalWork::prefetch && task.places() != host_place && roster_.holds_back(task)) return;
    const auto is_needed = [&](std::size_t /*argument*/, const Segment& segment) {
        // Like any writer, the one that sets where results go may have been left a write-back.
        if (work == InternalWork::set_through) return segment.is_written_back();
        return work != InternalWork::prefetch || task.places() == host_place;
    };
    if (!task.error && !mover_.gather(task, is_needed)) return;
    for_each_segment(range, [&](const Segment& segment) {
        // A fault that failed no task would otherwise go unseen, along with the values that it lost.
        if (work == InternalWork::write_view && segment.mark && segment.mark->is_loss && !segment.mark->is_known)
            task.failure = segment.mark;
    });
    if (task.failure && !task.error) task.error = task.failure->error;
    for_each_segment(range, [&](Segment& segment) {
        if (work == InternalWork::set_through) segment.through = task.places();
        if (work != InternalWork::write_view || task.error) return;
        directory_.forget(segment.residence);
        segment.mark.reset();
    });
    finish_run(task);
}

void Core::start_on_host(Task& task) {
    const bool folds = task.has_reductions() && HostCopies::must_fold_as_it_runs(task);
    if (folds && task.awaits_folds()) return router_.wait_for_earlier_reduction(task);
    // A download that is already on its way would land on top of what an `overwrite` writes. And a task that follows
    // others may yet be skipped, and must then leave its outputs as they were. So may a bundle's members.
    const auto is_needed = [&](std::size_t argument, const Segment& segment) {
        const Access& access = task.accesses[argument];
        if (access.mode == Mode::reduce) return folds;
        return access.reads || directory_.is_arriving(segment) || task.node.unfinished != 0 || task.bundle() != nullptr;
    };
    if (!proxies_.empty()) {
        if (!mover_.gather(task, is_needed)) return;
        if (graph_.has_had_failure() && loss_among_outputs(task) != nullptr && task.node.wait_for_predecessors())
            return;
    }
    if (task.has_extras) {
        task.extras->folding.folds_as_it_runs = folds;
        if (!host_copies_.make(task, task.has_blocks() ? Blocks(task.global, task.local).count() : 1, false))
            return conclude_unrun(task);
        if (task.has_reductions()) task.extras->folding.device = Node::no_chain;
    }
    if (!proxies_.empty() || task.holds_buffers) give_outputs_to_host(task, directory_);
    graph_.leave_devices(task);
    if (graph_.has_had_failure())
        task.bundle() != nullptr ? Marks::lend(task, graph_.children_of(task)) : Marks::clear_overwritten(task);
    task.node.stage = Stage::running;
    task.node.is_listed = task.may_relay;
    announce(task);
    if (task.where.kind != Where::Kind::io) placement_.started_on_cpu();
    if (!task.may_relay || task.relay.clear_to_run()) dispatcher_.run_on_host(task);
}

/// Lets the successors of a task that has gone to a worker follow it, where they may.
inline void Core::announce(Task& task) {
    if (task.has_reductions()) {
        task.extras->folding.has_started = true;
    } else if (!task.node.is_listed) {
        return;
    }
    for (Edge& edge : task.node.successors) {
        follow(task, edge);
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
        const Access& access = task.accesses[argument];
        return access.writes && access.mode != Mode::reduce && is_owed_by(task, segment);
    };
    if (!mover_.gather(task, is_owed)) return;
    report_loss(task);
    if (task.has_reductions()) task.extras->folding.is_pending = true;
    finish_run(task);
}

/// All the write-backs that were left for later start at once. Else each link of a chain would wait for the one before.
inline void Core::finish_on_device(Task& task) {
    if (task.bundle() != nullptr) {
        members_run_whole_ += members_run_for(task);
        // A loop pays its debts after its last round, which this one now is.
        if (task.error && task.loop() != nullptr) task.node.owes_later = true;
    }
    if (task.node.owes_later) [[unlikely]]
        mover_.start_write_backs(task);
    finish_run(task);
}

inline void Core::finish_run(Task& task) {
    Node& node = task.node;
    if (task.booking.cost != nullptr) placement_.unbook(task, agenda_);
    node.stage = Stage::done;
    if (!may_conclude(task)) return consider(task);
    node.stage = Stage::concluding;
    // Most tasks have nothing that `conclude` would look into.
    if (!task.has_extras && !task.owns_callable() && node.children == nullptr && !node.owes_later) return end(task);
    conclude(task);
}

/// A task passes here again after each thing that it has to wait for: the target of a fold, its epilogue, a delivery.
void Core::conclude(Task& task) {
    assert(task.node.unfinished == 0);
    task.node.stage = Stage::concluding;
    if (task.node.children != nullptr) graph_.close_children(task);
    if (task.as<role::CountedCopy>() != nullptr) restore_source(task);
    if (task.node.owes_later) {
        const auto is_owed = [&](std::size_t argument, const Segment& segment) {
            return task.accesses[argument].writes && is_owed_by(task, segment);
        };
        if (!mover_.gather(task, is_owed)) return;
        if (!task.error && graph_.has_had_failure()) report_loss(task);
        task.node.owes_later = false;
    }
    if (task.loop() != nullptr && rounds_.end(task)) return agenda_.push_back(&task);
    if (task.must_fold()) {
        const bool folds = !task.error && !task.is_empty;
        const auto is_target = [&](std::size_t argument, const Segment& segment) {
            return task.accesses[argument].mode == Mode::reduce && (folds || is_owed_by(task, segment));
        };
        if (!mover_.gather(task, is_target)) return;
        if (graph_.has_had_failure()) report_loss(task);
        for (const Access& access : task.accesses) {
            if (folds && access.mode == Mode::reduce)
                for_each_segment(access, [&](Segment& segment) { directory_.forget(segment.residence); });
        }
    }
    if (!task.needs_epilogue()) {
        if (task.may_deliver() && !task.error && !router_.is_closed() &&
            (roster_.holds_back(task) || !mover_.deliver(task)))
            return;
        return end(task);
    }
    graph_.leave_devices(task);
    task.phase = Task::Phase::epilogue;
    task.node.stage = Stage::running;
    dispatcher_.run_on_host(task);
}

void Core::end(Task& task) {
    if (task.bundle() != nullptr || task.as<role::Continuation>() != nullptr) ++own_tasks_ended_;
    if (task.internal_work() != InternalWork::none) {
        ++own_tasks_ended_;
        if (task.failure) task.failure->is_known = true;
    } else if (task.error) {
        task.failure = graph_.marks().fail(task);
        if (task.bundle() == nullptr && task.as<role::Continuation>() == nullptr) ++tasks_failed_;
    }
    if (graph_.has_had_failure()) {
        awareness_.end(task);
        if (task.internal_work() == InternalWork::none) completions_.log(task);
    }
    const bool is_relayed = task.state.load(std::memory_order_relaxed) == Task::State::relayed;
    if (task.may_relay && task.node.is_listed && !is_relayed) release_followers(task);
    if (task.has_reductions()) host_copies_.release(task);
    if (task.has_scratch()) task.extras->scratch.release();
    lane_.end(task);
    graph_.unlink(task);
    for (const Edge& edge : task.node.successors) {
        drop(edge);
        // One that has followed it to a worker is looked at when it comes back.
        if (edge.task->node.stage != Stage::running) consider(*edge.task);
    }
    while (Task* linked = graph_.has_put_off() ? graph_.link_put_off(task) : nullptr) consider(*linked);
    if (Task* const parent = task.parent) {
        if (parent->has_timeout() && Clock::now() >= deadline_of(*parent)) parent->set(Task::late_child);
        consider(*parent);
    }
    if (task.may_use_device()) lookahead_.end_one();
    if (task.node.watches_ends) late_ends_.drop_watcher();

    ++tasks_ended_;
    Group* const group = task.group;
    const std::uint64_t epoch = task.epoch;
    // A thread may have gone to sleep for a child before Core knew it.
    const bool is_awaited = task.node.is_awaited || task.parent != nullptr;
    dispatcher_.publish_end(task);
    if (is_awaited) dispatcher_.wake_waiters(&task);
    if (completions_.count_end(group, epoch)) dispatcher_.wake_waiters(group);
    if (Task* const continuation = group != nullptr ? Completions::take_continuation(*group) : nullptr)
        consider(*continuation);
}

bool Core::has_busy_device() const {
    return std::any_of(proxies_.begin(), proxies_.end(), [](const auto& proxy) { return proxy->is_busy(); });
}

Stats Core::stats() const {
    Stats stats;
    stats.tasks = tasks_ended_ - own_tasks_ended_ + members_run_whole_;
    stats.failures = tasks_failed_;
    stats.unfinished = graph_.root().unfinished;
    for (std::size_t i = 0; i < tasks_run_.size(); ++i) {
        const bool is_io = i + 1 == tasks_run_.size();
        WorkerStats& worker = stats.workers.emplace_back();
        worker.tasks = tasks_run_[i];
        worker.where = is_io ? IO_ANY : cpu(static_cast<std::int32_t>(i));
        worker.name = is_io ? "I/O" : fmt::format("CPU {}", i);
    }
    for (const auto& proxy : proxies_) {
        WorkerStats& device = stats.workers.emplace_back(proxy->stats);
        device.in_flight = proxy->load() - proxy->unsent();
        device.memory_in_use = proxy->memory_in_use();
        device.memory_held = directory_.arenas(static_cast<std::uint16_t>(device.where.index)).total();
        stats.lists += device.lists;
        stats.launches += device.launches;
        stats.copies += device.copies;
        stats.bytes_copied += device.bytes_copied;
        stats.bytes_uploaded += device.bytes_uploaded;
        stats.bytes_downloaded += device.bytes_downloaded;
        stats.evictions += device.evictions;
    }
    return stats;
}

} // namespace ceria::detail
