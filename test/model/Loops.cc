#include "Loops.h"

#include "Effects.h"

#include <algorithm>

namespace ceria::model {

namespace {

bool must_fail(World& world, const Task& task, Id id) {
    return (task.throws && task.items != 0) || world.trace[id].cancelling == Cancelling::before_spawn ||
           task.deadline == Deadline::past || is_unsuited(world.program.setup, task) == Truth::yes ||
           has_bad_count(world, task) == Truth::yes;
}

} // namespace

Task as_one_task(const Body& members) {
    Task whole;
    for (const Step& member : members) {
        const auto& task = std::get<Task>(member.action);
        whole.group = task.group;
        for (const Use& use : task.uses()) {
            if (use.writes) {
                whole.outputs.push_back({use.region, Mode::blend});
            } else {
                whole.more_inputs.push_back(use.region);
            }
        }
    }
    return whole;
}

Faults refusals_of(const Replay& loop, const Trace& trace, bool is_inside_task) {
    const Task& whole = loop.loop->whole;
    const auto cannot_loop = [&](const Step& member) {
        const auto& task = std::get<Task>(member.action);
        const bool is_on_one_cpu =
            task.code != Code::sync && task.where.kind == Where::Kind::cpu && task.where != CPU_ANY;
        const bool waits_outside = trace[task.recorded_as].has_edge && task.awaited < loop.recording;
        return task.group != whole.group || is_on_one_cpu || waits_outside;
    };
    Faults refusals;
    if (is_inside_task || std::ranges::any_of(loop.members, cannot_loop)) refusals.push_back({Fault::Kind::usage});
    if (!whole.conflicts_with(loop.loop->flag, false)) refusals.push_back({Fault::Kind::argument});
    if (refusals.empty()) refusals.emplace_back();
    return refusals;
}

Truth goes_on(World& world, const Loop& loop) {
    const Cell& flag = world.cell(loop.flag, 0);
    if (!flag.is_known) return Truth::maybe;
    return flag.value != 0 ? Truth::yes : Truth::no;
}

std::optional<Id> compute_round(World& world, const Body& members) {
    for (const Step& member : members) {
        const auto& task = std::get<Task>(member.action);
        if (must_fail(world, task, member.id)) return member.id;
        if (task.code != Code::sync && task.items != 0) compute(world, task, member.id);
    }
    return std::nullopt;
}

} // namespace ceria::model
