#include "api/Waits.h"

#include "api/Recorder.h"

#include <fmt/core.h>

namespace ceria::detail {

namespace {

bool has_ended(const Task& task) {
    return task.state.load(std::memory_order_acquire) == Task::State::ended;
}

/// The call of the program's that waits for the task.
const char* name_of_wait_for(const Task& task) {
    switch (task.internal_work()) {
    case InternalWork::read_view: return "read";
    case InternalWork::write_view: return "write";
    case InternalWork::set_through: return "~Buffer";
    case InternalWork::visit: return "on_each_worker";
    default: return "wait";
    }
}

void refuse_where_barred(const Frame* frame) {
    if (NativeScope::is_active()) throw UsageError("a native function may not wait: it would hold up its own device");
    if (frame != nullptr && frame->in_post) {
        throw error_in<UsageError>(frame->task, "a post may not wait: spawn a task with wait_for instead");
    }
}

void check_descendant(Runtime& runtime, const Task& task, const Frame& frame) {
    bool may_wait = task.parent == &frame.task;
    // Only while Core is held do an unfinished task's ancestors stay as they are.
    if (!may_wait)
        runtime.with_core(
            [&](Core&) { may_wait = task.state != Task::State::spawned || task.descends_from(frame.task); });
    if (may_wait) return;
    throw error_in<UsageError>(frame.task, fmt::format("a task may wait only for its descendants, and {} is not one: "
                                                       "order the two with wait_for",
                                                       describe(task)));
}

std::exception_ptr report(Runtime& runtime, Group& group, std::uint64_t last_epoch, bool counts_cancellations = true) {
    HeldError error;
    if (group.has_failures)
        runtime.with_core(
            [&](Core& core) { error = core.completions().report(group, last_epoch, counts_cancellations); });
    if (error) runtime.flush_trace();
    return error.get();
}

} // namespace

bool show_if_ended(Task& task) {
    if (!task.runtime->has_ended(task)) return false;
    if (task.has_trail) {
        task.runtime->with_core([&](Core& core) {
            core.awareness().show(task.live_trail());
            task.set_trail(Trail::none);
        });
    }
    return true;
}

std::exception_ptr wait_for_task(Task& task) {
    const OnShortage shortage(OnShortage::persist);
    Runtime& runtime = *task.runtime;
    if (task.state.load(std::memory_order_acquire) == Task::State::created) {
        throw error_in<UsageError>(task, "wait() was called, but the task has not been spawned");
    }
    if (task.state.load(std::memory_order_acquire) == Task::State::recorded)
        throw error_in<UsageError>(task, "wait() was called, but a recorded task runs only as copies: use a TaskGroup");
    const Frame* const frame = Frame::current(runtime);
    if (!runtime.has_ended(task)) {
        refuse_where_barred(frame);
        if (frame != nullptr) check_descendant(runtime, task, *frame);
        const auto ask_to_be_woken = [&] { runtime.with_core([&](Core&) { task.node.is_awaited = true; }); };
        runtime.wait_until(
            name_of_wait_for(task), [&] { return has_ended(task); }, ask_to_be_woken);
    }
    if (task.failure) {
        runtime.with_core([&](Core& core) {
            if (task.internal_work() == InternalWork::none) return core.awareness().throw_from_wait(task.failure);
            core.awareness().tell(task.failure);
        });
    }
    // Dropping a Buffer waits only if a task is still unfinished, and what lifts must not depend on that.
    if (task.internal_work() != InternalWork::set_through) show_if_ended(task);
    if (task.error) runtime.flush_trace();
    return task.error.get();
}

std::exception_ptr wait_for_group(Runtime& runtime, Group& group, bool counts_cancellations) {
    const OnShortage shortage(OnShortage::persist);
    const Frame* const frame = Frame::current(runtime);
    if (!group.is_drained()) {
        refuse_where_barred(frame);
        if (frame != nullptr && group.owner != &frame->task) {
            throw error_in<UsageError>(frame->task, "a task may wait only for a TaskGroup that it made itself");
        }
    }
    runtime.wait_until("TaskGroup::wait", [&] { return group.is_drained(); });
    group.is_cancelled = false;
    // The function will not hear that its children were cancelled with it.
    if (frame != nullptr && !counts_cancellations && group.has_failures) frame->task.set(Task::saw_stop);
    return report(runtime, group, UINT64_MAX, counts_cancellations);
}

std::exception_ptr wait_for_all(Runtime& runtime) {
    const OnShortage shortage(OnShortage::persist);
    Recorder::refuse_wait(runtime, "wait_all()");
    const Frame* const frame = Frame::current(runtime);
    refuse_where_barred(frame);
    if (frame != nullptr) {
        throw error_in<UsageError>(frame->task, "wait_all() would wait for this task itself: wait for its children "
                                                "with a TaskGroup or their handles");
    }
    return report(runtime, runtime.completions().ungrouped(), runtime.wait_for_epoch());
}

void take_room_in(Runtime& runtime, Group& group, const Frame* frame) {
    const bool may_wait = frame == nullptr ? group.owner == nullptr : !frame->in_post && group.owner == &frame->task;
    for (std::size_t count = group.in_flight;;) {
        if (may_wait && count >= group.max_in_flight) {
            runtime.wait_until("max_in_flight", [&] { return (count = group.in_flight) < group.max_in_flight; });
        } else if (group.in_flight.compare_exchange_weak(count, count + 1)) {
            return;
        }
    }
}

std::vector<TaskFailure> reported_failures(Runtime& runtime, const Group& group) {
    std::vector<TaskFailure> failures;
    runtime.with_core([&](Core&) {
        for (const auto& failure : group.reported) failures.push_back(failure->report());
    });
    return failures;
}

} // namespace ceria::detail
