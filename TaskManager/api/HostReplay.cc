#include "api/HostReplay.h"

#include "api/Helping.h"
#include "api/Runtime.h"
#include "graph/Bundle.h"

#include <atomic>

namespace ceria::detail {

namespace {

/// So many members for each worker may be ready before the next that follows none is started.
constexpr std::int64_t backlog = 64;

} // namespace

HostReplay::HostReplay(Runtime& runtime, const Frame& frame)
    : runtime_(runtime), frame_(frame), plan_(*frame.task.bundle()->host_plan), serial_(frame.task.node.serial),
      blocks_(plan_.predecessor_counts()) {}

void HostReplay::run() {
    Family& family = frame_.task.family;
    frame_.task.has_spawned = true;
    family.replay = this;
    const auto wait_for_at_most = [&](std::int64_t members) {
        if (family.kept() > members)
            wait_until(runtime_, "replay", &frame_, true, [&] { return family.kept() <= members; });
    };
    const std::vector<std::uint32_t>& counts = plan_.predecessor_counts();
    for (std::uint32_t place = 0; place < counts.size(); ++place) {
        if (counts[place] != 0) continue;
        wait_for_at_most(backlog * runtime_.config().cpu_workers);
        start(place, frame_.worker.index);
    }
    wait_for_at_most(0);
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
    frame_.task.family.add_hold();
    runtime_.cpu().push_child(make_member(place, worker), worker);
}

/// The recorded task keeps what this one points at: its callable, its large values and its Buffers.
Task& HostReplay::make_member(std::uint32_t place, std::int32_t worker) {
    const HostPlan::Step& step = plan_.step(place);
    Task& bundle = frame_.task;
    Task& member = runtime_.take_task(worker);
    member.function = step.function;
    member.has_locals = step.has_locals;
    member.omits_locals = step.omits_locals;
    member.may_relay = false;
    for (const Access& access : plan_.accesses(place)) member.accesses.push_back(access);
    member.group = bundle.group;
    member.group_generation = bundle.group_generation;
    member.set_parent(bundle);
    member.lineage.place = place;
    member.lineage.order = {serial_};
    member.lineage.ordered_by = Lineage::OrderedBy::replay;
    member.lineage.keeper.store(Lineage::Keeper::workers, std::memory_order_relaxed);
    member.state.store(Task::State::spawned, std::memory_order_relaxed);
    return member;
}

} // namespace ceria::detail
