#include "schedule/ExpressLane.h"

#include "graph/Cancellation.h"
#include "graph/Edges.h"
#include "graph/Prefetch.h"

#include <ceria/Error.h>

#include <algorithm>
#include <bit>

namespace ceria::detail {

namespace {

/// Whether it is a kernel of the program's that names only Buffers, and that nothing can fail once it is in a list but
/// a fault of the device's.
bool could_be_express(const Task& task) {
    if (!task.may_use_device() || (task.function != nullptr && !task.kernel->is_copy) || task.parent != nullptr ||
        task.has_waits || task.is_empty)
        return false;
    if (task.has_settings && !(task.extras->has_no_settings() && may_be_followed(task))) return false;
    for (const Access& access : task.accesses) {
        if (access.space == nullptr && access.is_ordered()) return false;
    }
    return true;
}

/// Null if the task has an error, or needs more than a row in a launch.
const Binding* plain_binding(const Task& task, DeviceProxy& proxy) {
    try {
        const Binding& binding = proxy.binder_for(task)->bind(task);
        return binding.is_trial || binding.reads_values || binding.kernel->native != nullptr ? nullptr : &binding;
    } catch (const Error&) {
        return nullptr;
    }
}

} // namespace

bool ExpressLane::take(Task& task) {
    if (!could_be_express(task)) return false;
    if (held_.empty()) {
        const Outcome outcome = try_to_list(task);
        if (outcome != Outcome::lacks_room) return outcome == Outcome::taken;
    } else if (roster_.allowed_for(task) != device_place(device_)) {
        return false;
    }
    // Linking it now would close its Buffers to the tasks that come after it.
    held_.push_back(&task);
    for (const Access& access : task.accesses) {
        if (access.space != nullptr) access.space->last_held = task.node.serial;
    }
    return true;
}

void ExpressLane::take_held() {
    while (!held_.empty()) {
        const auto ahead = [&](std::size_t tasks) { return tasks < held_.size() ? held_[tasks] : nullptr; };
        prefetch_for_core(*held_.front(), ahead);
        ledgers_.prefetch(ahead);
        const Outcome outcome = try_to_list(*held_.front());
        if (outcome == Outcome::lacks_room) return;
        outcome == Outcome::taken ? held_.pop_front() : link_first_held();
    }
}

void ExpressLane::link_held_before(const Task& task) {
    std::uint64_t last = 0;
    for (const Access& access : task.accesses) {
        if (access.space != nullptr) last = std::max(last, access.space->last_held);
    }
    for (const Task* awaited : task.waits()) last = std::max(last, awaited->node.serial);
    while (!held_.empty() && held_.front()->node.serial <= last) link_first_held();
}

void ExpressLane::link_first_held() {
    Task& task = *held_.front();
    held_.pop_front();
    if (graph_.link_unless_put_off(task)) declined_.push_back(&task);
}

[[gnu::always_inline]] inline DeviceProxy* ExpressLane::device_for(const Task& task) {
    const Places allowed = roster_.allowed_for(task);
    if (allowed != device_place(device_)) [[unlikely]] {
        if (!std::has_single_bit(allowed) || !ledgers_.is_idle()) return nullptr;
        device_ = static_cast<std::uint16_t>(std::countr_zero(allowed));
        ledgers_.change_device();
    }
    DeviceProxy& proxy = *roster_.proxies()[device_];
    return proxy.has_binder_for(task) && !proxy.works_in_place() ? &proxy : nullptr;
}

/// As `is_called_off`. Reading the clock would take a tenth of a task's time, so far deadlines share one reading a
/// pass.
[[gnu::always_inline]] inline bool ExpressLane::may_not_start(const Task& task) {
    if (!task.has_deadline) return is_cancelled(task);
    if (!far_from_) far_from_ = Clock::now() + std::chrono::milliseconds(100);
    return task.start_by >= *far_from_ ? is_cancelled(task) : is_called_off(task);
}

ExpressLane::Outcome ExpressLane::try_to_list(Task& task) {
    const bool was_running = std::exchange(is_running_, false);
    DeviceProxy* const proxy = device_for(task);
    if (proxy == nullptr || router_.is_closed() || graph_.has_put_off() || may_not_start(task))
        return Outcome::declined;
    if (!proxy->is_next(task)) return wait_for_room(*proxy, was_running);
    const Binding* const binding = plain_binding(task, *proxy);
    if (binding == nullptr) return Outcome::declined;
    if (!proxy->has_time_for(binding->load)) return wait_for_room(*proxy, was_running);
    if (!find_entries(task, *binding, *proxy)) return Outcome::declined;

    Node& node = task.node;
    const bool follows_tasks = find_predecessors(task) || follows_linked_;
    if (proxy->is_too_deep(binding->load, span_of(after_)) && !(proxy->end_for_depth() && proxy->has_room())) {
        if (task.has_reductions()) task.extras->folding.after.clear();
        // Once it is linked, later tasks can pass it.
        return proxy->has_room() ? Outcome::declined : wait_for_room(*proxy, was_running);
    }
    node.is_express = true;
    node.device = static_cast<std::int16_t>(device_);
    const Route route = router_.list_express(task, *proxy, *binding, span_of(after_));
    if (route == Route::listed) {
        TaskList& list = proxy->filling();
        list.follows_tasks |= follows_tasks;
        ledgers_.add(task, list.number);
        note_uses(task);
        receipts_.replace_last_but_one(list);
        is_running_ = true;
        return Outcome::taken;
    }
    node.is_express = false;
    if (task.has_reductions()) task.extras->folding.after.clear();
    if (route == Route::host) {
        node.device = Node::no_device;
        return Outcome::declined;
    }
    // It waits for a build or for memory, and then goes on as any other task.
    node.stage = Node::Stage::queued;
    graph_.link(task);
    return Outcome::taken;
}

ExpressLane::Outcome ExpressLane::wait_for_room(const DeviceProxy& proxy, bool was_running) {
    // The Evictor looks ahead through segments.
    is_running_ = was_running && !proxy.has_evicted();
    return is_running_ ? Outcome::lacks_room : Outcome::declined;
}

/// Fills `named_`. Returns false unless the homes hold all of the task's bytes, aligned for its kernel.
[[gnu::always_inline]] inline bool ExpressLane::find_entries(const Task& task, const Binding& binding,
                                                             DeviceProxy& proxy) {
    ledgers_.tidy_if_due();
    named_.clear();
    follows_linked_ = false;
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        if (!range.owns_copy || !access.is_ordered()) continue;
        Space& space = *access.space;
        if ((space.home == nullptr || space.home->device != device_) && !open(space, proxy)) return false;
        const std::uint64_t offset = space.home->allocation.address.offset() + (access.begin() - space.home->begin);
        if (access.mode == Mode::reduce ? access.has_gaps() || offset % access.type->alignment != 0
                                        : (offset & (range.least_alignment - 1)) != 0 && !access.may_have_stand_in())
            return false;
        const std::uint32_t index = ledgers_.entry_for(task, range.carrier);
        if (index == Ledger::none) return false;
        if (Ledger::Entry& entry = space.ledger[index]; entry.checked_in != space.openings && !check(access, entry))
            return false;
        named_.push_back({&access, index});
    }
    return true;
}

/// Express tasks take no edges from linked ones, so those must run and end first by themselves. They do if they are in
/// this device's earlier lists, and nothing puts off their ends.
[[gnu::noinline]] bool ExpressLane::open(Space& space, const DeviceProxy& proxy) {
    const Space::Users& users = space.users;
    if (users.all != 0 && (users.listed != users.all || users.devices != device_place(device_) ||
                           users.last_list == proxy.filling().number || late_enders_ != 0))
        return false;
    ledgers_.close(space);
    Copy* const home = directory_.home_of(space.memory, device_);
    if (home == nullptr || home->segments == 0) return false;
    space.home = home;
    ++space.openings;
    space.survey = {};
    follows_linked_ |= users.all != 0;
    return true;
}

bool ExpressLane::suits(const Segment& segment, const Space& space, bool writes) const {
    const Residence& residence = segment.residence;
    if (segment.mark || !Directory::holds(*space.home, segment)) return false;
    // Another device could yet download the old value.
    return !writes || (segment.tenure == Tenure::owned && segment.through == 0 &&
                       (residence.source == device_ || directory_.is_home(segment)));
}

/// It looks at no more segments than ranges have been checked, and so costs no more than those.
void ExpressLane::survey(Space& space) const {
    Space::Survey found{space.survey.checks, true, true};
    std::size_t looks = 0;
    for (const Segment* segment = space.memory.first(); segment != nullptr; segment = segment->next) {
        if (++looks > found.checks || !suits(*segment, space, false)) return;
        found.suits_writes = found.suits_writes && suits(*segment, space, true);
        found.has_unshown = found.has_unshown || !WriteLog::is_shown_by(*segment);
    }
    space.survey = found;
}

[[gnu::noinline]] bool ExpressLane::check(const Access& access, Ledger::Entry& entry) {
    Space& space = *access.space;
    if (!space.survey.suits_reads && std::has_single_bit(++space.survey.checks)) survey(space);
    const bool is_surveyed = access.writes ? space.survey.suits_writes : space.survey.suits_reads;
    entry.is_news = is_surveyed && access.writes && space.survey.has_unshown;
    const auto has_it = [&](const Segment* segment) {
        entry.is_news |= access.writes && !WriteLog::is_shown_by(*segment);
        return suits(*segment, space, access.writes);
    };
    if (!is_surveyed) {
        const Segment* const only = space.memory.holding(entry.region, named_.size());
        if (!(only != nullptr ? has_it(only)
                              : std::ranges::all_of(ledgers_.segments_under(space, entry.region), has_it)))
            return false;
    }
    entry.checked_in = space.openings;
    return true;
}

/// Finds the commands that the task's kernel and its folds follow. Returns whether it follows any unfinished express
/// task.
[[gnu::always_inline]] inline bool ExpressLane::find_predecessors(Task& task) {
    bool has_any = false;
    after_.clear();
    for (const auto& [access, index] : named_) {
        const bool folds = access->mode == Mode::reduce;
        const Ledgers::Before before =
            ledgers_.follow(*access->space, index, folds ? task.extras->folding.after : after_);
        has_any |= before.has_own_use || before.has_rival;
        if (folds) access->particulars->reduced_by = before.has_rival ? 0 : access->space->ledger.latest(index).serial;
    }
    return has_any;
}

/// A task's commands are its launch, then an unpack for each output with a stand-in, and then its folds.
[[gnu::always_inline]] inline void ExpressLane::note_uses(Task& task) {
    const CommandNumbers& commands = task.node.commands;
    if (commands.size() == 1) [[likely]] {
        for (const auto& [access, index] : named_) ledgers_.use(*access, index, commands.front());
        return;
    }
    std::size_t unpack = 1;
    std::size_t fold = task.has_reductions() ? commands.size() - task.extras->folding.commands : 0;
    for (const auto& [access, index] : named_) {
        const std::size_t own = access->mode == Mode::reduce                    ? fold++
                                : access->writes && access->may_have_stand_in() ? unpack++
                                                                                : 0;
        ledgers_.use(*access, index, commands[own]);
    }
}

void ExpressLane::note_listed(Task& task) {
    Node& node = task.node;
    const std::uint64_t list = roster_.proxies()[node.device]->filling().number;
    node.counts_as_listed = node.is_listed;
    if (node.may_end_late) --late_enders_; // A loop is listed in each round.
    node.may_end_late = node.lingering != 0;
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        Space* const space = access.space;
        // See `LateEnds`, and `Node::owes_later`.
        node.may_end_late |= space == nullptr || (access.writes && space->tenure != Tenure::owned);
        if (space == nullptr || !node.is_listed) continue;
        ++space->users.listed;
        space->users.devices |= device_place(node.device);
        space->users.last_list = list;
    }
    late_enders_ += node.may_end_late ? 1 : 0;
}

} // namespace ceria::detail
