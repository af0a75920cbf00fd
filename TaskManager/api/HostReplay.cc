#include "api/HostReplay.h"

#include "api/Runtime.h"
#include "graph/Bundle.h"

#include <atomic>

namespace ceria::detail {

HostReplay::HostReplay(Task& bundle, std::int32_t worker)
    : bundle_(bundle), runtime_(*bundle.runtime), plan_(*bundle.bundle()->host_plan), serial_(bundle.node.serial),
      blocks_(plan_.predecessor_counts()) {
    const OnShortage shortage(OnShortage::persist);
    bundle.has_spawned = true;
    bundle.family.replay = this;
    for (const std::uint32_t place : plan_.first_members()) start(place, worker);
}

Task* HostReplay::release_successors(std::uint32_t place, std::int32_t worker) {
    Task* first = nullptr;
    for (const std::uint32_t successor : plan_.successors(place)) {
        if (std::atomic_ref(blocks_[successor]).fetch_sub(1, std::memory_order_acq_rel) != 1) continue;
        if (first == nullptr) {
            first = &make_member(successor, worker);
        } else {
            start(successor, worker);
        }
    }
    return first;
}

void HostReplay::start(std::uint32_t place, std::int32_t worker) {
    bundle_.family.add_hold();
    runtime_.cpu().push_child(make_member(place, worker), worker);
}

/// The recorded task keeps what this one points at: its callable, its large values and its Buffers.
Task& HostReplay::make_member(std::uint32_t place, std::int32_t worker) {
    const HostPlan::Step& step = plan_.step(place);
    Task& member = runtime_.take_task(worker);
    member.function = step.function;
    member.has_locals = step.has_locals;
    member.omits_locals = step.omits_locals;
    member.may_relay = false;
    for (const Access& access : plan_.accesses(place)) member.accesses.push_back(access);
    member.group = bundle_.group;
    member.group_generation = bundle_.group_generation;
    member.set_parent(bundle_);
    member.lineage.place = place;
    member.lineage.order = {serial_};
    member.lineage.ordered_by = Lineage::OrderedBy::replay;
    member.lineage.keeper.store(Lineage::Keeper::workers, std::memory_order_relaxed);
    member.state.store(Task::State::spawned, std::memory_order_relaxed);
    return member;
}

} // namespace ceria::detail
