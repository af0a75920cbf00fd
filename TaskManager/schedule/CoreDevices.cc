// The part of Core that takes a task to a device's list, and back from it.

#include "schedule/Core.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <bit>
#include <utility>

namespace ceria::detail {

namespace {

/// In two steps, since only a task that is in the cache can tell where its segments are.
void prefetch_for_end(const std::vector<Task*>& tasks, std::size_t now) {
    if (now + 2 * prefetch_distance < tasks.size()) prefetch_for_core(*tasks[now + 2 * prefetch_distance], *tasks[now]);
    if (now + prefetch_distance >= tasks.size()) return;
    for (const Access& access : tasks[now + prefetch_distance]->accesses) {
        if (access.is_ordered()) access.first->prefetch();
    }
}

/// An epilogue or a timeout can still fail the task after its kernel's turn, too late to stop what follows in a list.
/// And a delivery needs the value to stay as it is.
bool may_be_followed(const Task& task) {
    return !task.has_extras || !(task.needs_epilogue() || task.may_deliver() || task.has_timeout());
}

} // namespace

void Core::devices_found(std::span<const DeviceInfo> devices, StoredCosts costs, std::exception_ptr error) {
    discovery_ = Discovery::done;
    discovery_setback_ = {std::move(error), graph_.next_serial()};
    directory_.set_device_count(devices.size());
    for (const DeviceInfo& device : devices) {
        const auto index = static_cast<std::uint16_t>(lanes_.size());
        lanes_.push_back(std::make_unique<Lane>(index, device, lane_options_, graph_, directory_, dispatcher_));
        for (const Api api : all_apis) running_[api] |= runs(device, api) ? device_place(index) : 0;
        if (!lanes_.back()->shares_cores) cards_ |= device_place(index);
    }
    working_ = device_place(lanes_.size()) - 1;
    placement_.open(std::move(costs));
    resume(std::exchange(awaiting_devices_, {}));
}

void Core::built(const Build& build) {
    resume(lanes_[build.device]->built(build));
}

/// What a native function throws is known long before its commands end, so its successors need not wait for that.
void Core::enqueued(TaskList& list) {
    list.has_uncalled = false;
    std::size_t next = 0;
    for (const TaskList::Entry& entry : list.entries) {
        if (entry.is_fold) continue;
        Task& task = *list.tasks[std::exchange(next, next + entry.tasks)];
        if (entry.kernel->native == nullptr || entry.thrown || !may_be_followed(task)) continue;
        task.node.is_listed = true;
        announce(task);
    }
}

void Core::replied(std::uint16_t device) {
    Lane& lane = *lanes_[device];
    const std::uint64_t moved = lane.stats.bytes_uploaded + lane.stats.bytes_downloaded;
    const TaskList& list = lane.replied();
    if (lane.is_retired()) working_ &= ~device_place(device);
    for (std::size_t peer = 0; list.pins_peers && peer < lanes_.size(); ++peer) lanes_[peer]->unpinned_by_peer();
    // The device gets its next list before the time is spent on this one's tasks.
    lane.flush();
    if (!lane.has_fault()) placement_.completed(list, lane.stats.bytes_uploaded + lane.stats.bytes_downloaded - moved);
    std::size_t next = 0;
    for (const TaskList::Entry& entry : list.entries) {
        if (entry.is_fold) continue;
        if (entry.timed_tasks != 0 && !entry.is_refused && !entry.thrown) Placement::launched(*list.tasks[next], entry);
        for (const std::size_t end = next + entry.tasks; next < end; ++next) {
            prefetch_for_end(list.tasks, next);
            Task& task = *list.tasks[next];
            if (HeldError error = lane.outcome_of(task, entry)) {
                task.error = std::move(error);
                // A follower that is still waiting for room must first see it end.
                for (const Edge& edge : task.node.successors) edge.task->node.chain = Node::no_chain;
            }
            finish_run(task);
        }
    }
    resume(list.waiters);
    lane.recycle();
    if (lane.is_retired()) resume(lane.take_waiting());
    courier_.free_retired();
}

/// Returns false if no device is to run the task: it is empty, or it is left to its CPU function.
bool Core::start_on_device(Task& task) {
    if (are_devices_closed_) {
        if (task.function != nullptr) return false;
        throw error_in<DeviceError>(task,
                                    "the program is exiting and the drivers are gone: wait for it before `main` ends");
    }
    if (awaits_devices(task)) return true;
    if (!has_device_for(task)) return false;

    Node& node = task.node;
    if (node.device != Node::no_device && lanes_[node.device]->is_retired()) unplace(task);
    if (node.device == Node::no_device && !place(task)) return true;
    if (node.device == Node::on_host) return false;
    if (node.chain != node.device && waits_for_predecessors(task)) return true;
    Lane& lane = *lanes_[node.device];
    Binder* const binder = lane.binder_for(task);
    if (binder == nullptr) {
        lane.programs.await(*lane.entry_of(task), task);
        return true;
    }
    if (!lane.has_room() || (has_priorities_ && lane.has_waiting_above(task.priority()))) {
        lane.wait_for_room(task);
        return true;
    }
    try {
        return add_to_list(task, lane, *binder);
    } catch (const OutOfMemory&) {
        task.booking.excluded |= device_place(node.device);
        unplace(task);
        if (allowed_for(task) == 0 && task.function == nullptr) throw;
        agenda_.push_back(&task);
        return true;
    }
}

bool Core::awaits_devices(Task& task) {
    if (discovery_ == Discovery::done) [[likely]] {
        const auto need = task.function == nullptr ? Setback::Need::vital : Setback::Need::optional;
        if (!discovery_setback_.is_worth_a_retry(task.node.serial, need)) return false;
        discovery_ = Discovery::not_started;
    }
    if (std::exchange(discovery_, Discovery::running) == Discovery::not_started) dispatcher_.find_devices();
    awaiting_devices_.push_back(&task);
    return true;
}

/// For a task that is about to fail. Returns whether it starts afresh, since a failed build may succeed now.
bool Core::retry_builds(Task& task) {
    bool has_hope = false;
    for (std::size_t device = 0; device < lanes_.size(); ++device) {
        Lane& lane = *lanes_[device];
        if ((allowed_for(task) & device_place(device)) != 0)
            has_hope = lane.programs.retry(*lane.entry_of(task), task, Setback::Need::vital) || has_hope;
    }
    if (has_hope) agenda_.push_back(&task);
    return has_hope;
}

/// The devices that a task is set to and has a kernel for.
Places Core::able_to_run(const Task& task) const {
    Places able = 0;
    for (const Api api : all_apis) able |= task.kernel->for_api(api) != nullptr ? running_[api] : 0;
    if (task.where.index == Where::any_index) return able;
    return static_cast<std::size_t>(task.where.index) < lanes_.size() ? able & device_place(task.where.index) : 0;
}

bool Core::has_device_for(const Task& task) const {
    if (const std::exception_ptr& error = discovery_setback_.error) {
        if (task.function != nullptr && is_a<OutOfMemory>(error)) return false;
        std::rethrow_exception(error);
    }
    const Places allowed = allowed_for(task);
    if (allowed == 0 && task.function == nullptr) {
        if (able_to_run(task) == 0) throw no_device_error(task, lanes_.size());
        throw error_in<NoWorker>(task,
                                 "every device that it may use has been retired, after a kernel ran past its timeout");
    }
    return allowed != 0;
}

void Core::unplace(Task& task) {
    if (task.booking.cost != nullptr) placement_.unbook(task, agenda_);
    task.node.device = Node::no_device;
}

/// Sets the task's `device`, or returns false having left it to wait.
bool Core::place(Task& task) {
    Node& node = task.node;
    if (task.where.index != Where::any_index || (lanes_.size() == 1 && task.function == nullptr)) {
        node.device = static_cast<std::int16_t>(std::max(task.where.index, 0));
        return true;
    }
    const std::optional<Places> candidates = candidates_for(task);
    if (!candidates) return false;
    if (std::has_single_bit(*candidates) || task.is_empty) {
        node.device =
            *candidates == host_place ? Node::on_host : static_cast<std::int16_t>(std::countr_zero(*candidates));
        return true;
    }
    const std::optional<Placement::Choice> choice = placement_.choose(task, *candidates);
    // If it cannot follow its predecessors there, it is placed afresh once they have ended.
    if (!choice || (choice->worker != node.chain && waits_for_predecessors(task))) return false;
    node.device = choice->worker;
    placement_.book(task, *choice);
    return true;
}

/// The places that can run the task, or nothing if it now waits for a build.
///
/// It always meets one device's build and checks, so that its errors do not depend on where it would have run. Only
/// lack of memory leaves it to its CPU function alone.
std::optional<Places> Core::candidates_for(Task& task) {
    Places candidates = 0;
    Lane* building = nullptr;
    std::exception_ptr mistake;
    std::exception_ptr shortage;
    const Places allowed = allowed_for(task);
    for (std::size_t device = 0; device < lanes_.size(); ++device) {
        if ((allowed & device_place(device)) == 0) continue;
        lanes_[device]->programs.retry(*lanes_[device]->entry_of(task), task, Setback::Need::optional);
        try {
            if (Binder* binder = lanes_[device]->binder_for(task)) {
                binder->bind(task);
                candidates |= device_place(device);
            } else if (building == nullptr) {
                building = lanes_[device].get();
            }
        } catch (const OutOfMemory&) {
            if (!shortage) shortage = std::current_exception();
        } catch (const Error&) {
            if (!mistake) mistake = std::current_exception();
        }
    }
    if (candidates == 0 && building != nullptr) {
        building->programs.await(*building->entry_of(task), task);
        return std::nullopt;
    }
    if (candidates == 0 && (task.function == nullptr || (!shortage && task.booking.excluded == 0))) {
        std::rethrow_exception(shortage ? shortage : mistake);
    }
    return task.function == nullptr ? candidates : candidates | host_place;
}

bool Core::add_to_list(Task& task, Lane& lane, Binder& binder) {
    const Binding& binding = binder.bind(task);
    if (task.is_empty) return false;
    folds_.clear();
    if (task.has_reductions() && !find_folds(task, lane, binding)) return true;
    const bool is_at_hand = !binding.reads_values && lanes_.size() == 1 && !lane.has_evicted();
    if (!is_at_hand && !gather_for_device(task, lane, binding)) return true;
    const bool folds_on_host = task.has_reductions() && folds_.empty();
    if (task.has_timeout() && !lane.clear_for(task)) return true;
    if ((folds_on_host || task.inspection() != nullptr) && !make_host_room(task, 1, true)) return false;
    if (!lane.add(task, {binding, folds_, Placement::timed_from(task)})) return true;

    task.node.stage = Node::Stage::running;
    if (task.inspection() != nullptr) give_outputs_to_host(task);
    if (graph_.has_had_failure()) Graph::clear_overwritten(task);
    if (task.has_reductions()) {
        for (const Access& access : task.accesses) {
            if (folds_on_host && access.mode == Mode::reduce) access.particulars->copies->take_as_filled(0);
        }
        task.extras->folding.is_pending = folds_on_host;
        task.extras->folding.device = may_be_followed(task) ? task.node.device : Node::no_chain;
    }
    // The device may refuse a trial, and a native function may throw.
    task.node.is_listed = may_be_followed(task) && !binding.is_trial && binding.kernel->native == nullptr;
    announce(task);
    return true;
}

/// Fills `folds_`, which stays empty if the host is to fold. Returns false if the task now waits for a build.
bool Core::find_folds(Task& task, Lane& lane, const Binding& binding) {
    const Folding& folding = task.extras->folding;
    if (task.has_timeout() || task.inspection() != nullptr) return true;
    if (lane.works_in_place() || (folding.unfolded != 0 && folding.device != task.node.device)) return true;
    std::uint64_t bytes = binding.device_bytes;
    for (const Access& access : task.accesses)
        bytes += access.is_reduction() ? round_up(access.bytes, binding.alignment) : 0;
    if (bytes > lane.budget().usable()) return true;

    try {
        for (const KernelEntry* folds : folding.kernels) {
            const KernelEntry* const fold = folds->for_api(binding.kernel->api.value_or(Api::opencl));
            lane.programs.retry(*fold, task, Setback::Need::optional);
            const Binder* const binder = lane.programs.binder_for(*fold);
            if (binder == nullptr) {
                lane.programs.await(*fold, task);
                return false;
            }
            if (binder->kernel().signature.is_rewritten) folds_.push_back(&binder->kernel());
        }
    } catch (const Error&) {
        // The device lacks the type, perhaps. The host can always fold.
    }
    if (folds_.size() != folding.kernels.size()) folds_.clear();
    return true;
}

bool Core::gather_for_device(Task& task, const Lane& lane, const Binding& binding) {
    const Signature& signature = binding.kernel->signature;
    const auto device = static_cast<std::uint16_t>(task.node.device);
    return courier_.gather(task, [&](std::size_t argument, const Segment& segment) {
        const Access& access = task.accesses[argument];
        if (access.mode == Mode::reduce && folds_.empty()) return false;
        for (std::size_t i = argument; binding.reads_values && i < task.accesses.size(); ++i) {
            const bool is_same = i == argument || task.accesses[i].twin == argument;
            if (is_same && signature.parameters[i].space == AddressSpace::value) return true;
        }
        return must_pass_host(access, segment, lane, device);
    });
}

/// Whether a task on a device has to wait until the host has the segment.
bool Core::must_pass_host(const Access& access, const Segment& segment, const Lane& lane, std::uint16_t device) const {
    // Another device's download could land after this one's.
    if (access.writes && segment.residence.source != device && directory_.is_arriving(segment)) return true;
    const bool is_at_hand = lane.works_in_place() ? segment.residence.source == device
                                                  : Directory::holder_on(segment, device) != nullptr ||
                                                        directory_.holder_on_peer(segment, device) != nullptr;
    return !is_at_hand && (access.reads || directory_.is_arriving(segment));
}

} // namespace ceria::detail
