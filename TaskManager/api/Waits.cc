#include "api/Waits.h"

#include "api/Helping.h"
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

bool is_free_to_wait(const Frame* frame) {
    return !NativeScope::is_active() && (frame == nullptr || !frame->in_post);
}

void refuse_where_barred(const Frame* frame) {
    if (NativeScope::is_active()) throw UsageError("a native function may not wait: it would hold up its own device");
    if (frame != nullptr && frame->in_post) {
        throw error_in<UsageError>(frame->task, "a post may not wait: spawn a task with wait_for instead");
    }
}

[[noreturn]] void refuse_unspawned(const Task& task) {
    throw error_in<UsageError>(
        task, task.state == Task::State::created
                  ? "wait() was called, but the task has not been spawned"
                  : "wait() was called, but a recorded task runs only as copies: use the handle of a replay");
}

[[noreturn]] void refuse_group_wait(const Frame* frame) {
    const OnShortage shortage(OnShortage::persist);
    refuse_where_barred(frame);
    throw error_in<UsageError>(frame->task, "a task may wait only for a TaskGroup that it made itself");
}

/// For a wait from a post, from a native function, or from a task that is not the parent.
[[gnu::noinline]] void check_wait(Runtime& runtime, Task& task, const Frame* frame) {
    const OnShortage shortage(OnShortage::persist);
    refuse_where_barred(frame);
    // The ancestors of an unfinished task of Core's stay as they are while Core is held.
    runtime.children().hand_over(task);
    bool may_wait = false;
    runtime.with_core([&](Core&) {
        may_wait = task.state != Task::State::spawned || task.descends_from(frame->task);
        task.node.is_awaited = true;
    });
    if (may_wait) return;
    throw error_in<UsageError>(frame->task, fmt::format("a task may wait only for its descendants, and {} is not one: "
                                                        "order the two with wait_for",
                                                        describe(task)));
}

std::exception_ptr report(Runtime& runtime, Group& group, std::uint64_t last_epoch, bool counts_cancellations = true) {
    const OnShortage shortage(OnShortage::persist);
    HeldError error;
    if (group.has_failures)
        runtime.with_core(
            [&](Core& core) { error = core.completions().report(group, last_epoch, counts_cancellations); });
    if (error) runtime.flush_trace();
    return error.get();
}

/// Tells Core what a wait for an ended task shows the program, and returns the task's error.
[[gnu::noinline]] std::exception_ptr show_outcome(Runtime& runtime, Task& task) {
    const OnShortage shortage(OnShortage::persist);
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

[[gnu::always_inline]] inline void await_end_of(Task& task) {
    Runtime& runtime = *task.runtime;
    const Task::State state = task.state.load(std::memory_order_acquire);
    if (state == Task::State::created || state == Task::State::recorded) refuse_unspawned(task);
    runtime.refuse_if_inherited();
    if (task.parent == nullptr) runtime.look();
    if (state == Task::State::spawned || !runtime.has_ended(task)) {
        const Frame* const frame = Frame::current(runtime);
        if (!is_free_to_wait(frame) || (frame != nullptr && task.parent != &frame->task))
            check_wait(runtime, task, frame);
        wait_until(
            runtime, name_of_wait_for(task), frame, !task.is_cores(), [&] { return has_ended(task); }, &task);
    }
}

[[gnu::always_inline]] inline void await_end_of(Runtime& runtime, Group& group, const Frame* frame) {
    runtime.refuse_if_inherited();
    if (group.owner == nullptr) runtime.look();
    if (group.is_drained()) return;
    if (!is_free_to_wait(frame) || (frame != nullptr && group.owner != &frame->task)) refuse_group_wait(frame);
    wait_until(
        runtime, "TaskGroup::wait", frame, group.owner != nullptr, [&] { return group.is_drained(); }, nullptr, &group);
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

void await_task(Task& task) {
    await_end_of(task);
}

std::exception_ptr wait_for_task(Task& task) {
    await_end_of(task);
    return task.error || task.failure || task.has_trail ? show_outcome(*task.runtime, task) : nullptr;
}

void await_group(Runtime& runtime, Group& group) {
    await_end_of(runtime, group, Frame::current(runtime));
}

std::exception_ptr wait_for_group(Runtime& runtime, Group& group, bool counts_cancellations) {
    const Frame* const frame = Frame::current(runtime);
    await_end_of(runtime, group, frame);
    if (group.is_cancelled) group.is_cancelled = false;
    if (!group.has_failures) return nullptr;
    // The function will not hear that its children were cancelled with it.
    if (frame != nullptr && !counts_cancellations) frame->task.set(Task::saw_stop);
    return report(runtime, group, UINT64_MAX, counts_cancellations);
}

void release_group(Runtime& runtime, Group& group) {
    const OnShortage shortage(OnShortage::persist);
    if (group.has_failures) runtime.with_core([&](Core& core) { core.completions().dissolve(group); });
    group.generation.store(group.generation.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    runtime.groups().give(group, Frame::cpu_of(Frame::current(runtime)));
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
            wait_until(runtime, "max_in_flight", frame, false,
                       [&] { return (count = group.in_flight) < group.max_in_flight; });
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
