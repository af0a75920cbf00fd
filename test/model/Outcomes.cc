#include "Outcomes.h"

#include "graph/Task.h"

#include <exception>
#include <stdexcept>
#include <string>

namespace ceria::model {

namespace {

void note_place(const detail::Failure& failure, Record& record) {
    record.place_of_failure = {failure.order.serial, failure.order.step};
}

/// Members have no handles, and a loop does not tell how often it ran, so this asks the library's own tasks.
void note_replay(Id id, const Replay& replay, const HTask& handle, Trace& trace) {
    const auto step_of = [&](const std::string& failed) {
        const Id name = id_of_failed(failed);
        if (name == 0 && replay.loop) return id;
        for (const Step& member : replay.members) {
            if (std::get<Task>(member.action).recorded_as == name) return member.id;
        }
        throw std::logic_error("a replay has no " + failed);
    };
    trace[id].error = {};
    for (const detail::Task* task : task_of(handle).waits()) {
        if (replay.loop) trace[id].rounds = replay.loop->most - task->loop()->rounds_left;
        detail::for_each_failure(*task, [&](const std::shared_ptr<detail::Failure>& failure) {
            Record& record = trace[step_of(failure->task)];
            record.error = fault_of(failure->error.get());
            note_place(*failure, record);
        });
    }
}

/// An error's text names the recorded task. Only the exception itself tells from which replay it stems.
void name_member_as_origin(Id member, Trace& trace) {
    const Fault own = trace[member].error;
    if (!own || own.is_skipped) return;
    for (Record& record : trace) {
        for (Fault* fault : {&record.thrown, &record.error, &record.error_in_post}) {
            if (fault->first == own.first) fault->origin = member;
        }
    }
}

} // namespace

void note_outcomes(Machine& machine, const Program& program, const std::vector<HTask>& handles, Trace& trace) {
    for (std::size_t id = 0; id < handles.size(); ++id) {
        if (!handles[id]) continue;
        trace[id].error = attempt([&] { machine.wait(handles[id]); });
        if (const auto& failure = task_of(handles[id]).failure) note_place(*failure, trace[id]);
    }
    std::vector<Id> members;
    for (const Body& thread : program.threads) {
        for_each_step(thread, [&](const Step& step) {
            const auto* replay = std::get_if<Replay>(&step.action);
            if (replay == nullptr || !handles[step.id]) return;
            note_replay(step.id, *replay, handles[step.id], trace);
            for (const Step& member : replay->members) members.push_back(member.id);
        });
    }
    for (const Id member : members) name_member_as_origin(member, trace);
}

} // namespace ceria::model
