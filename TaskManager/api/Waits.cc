#include "api/Waits.h"

#include <fmt/core.h>

namespace ceria::detail {

namespace {

bool has_ended(const Task& task) {
    return task.state.load(std::memory_order_acquire) == Task::State::ended;
}

void refuse_in_post(const Frame* frame) {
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

std::exception_ptr report(Runtime& runtime, Group& group, std::uint64_t last_epoch) {
    std::exception_ptr error;
    if (group.has_failures) runtime.with_core([&](Core& core) { error = core.ledger().report(group, last_epoch); });
    return error;
}

} // namespace

std::exception_ptr wait_for_task(Task& task) {
    Runtime& runtime = *task.runtime;
    if (task.state.load(std::memory_order_acquire) == Task::State::created) {
        throw error_in<UsageError>(task, "wait() was called, but the task has not been spawned");
    }
    const Frame* const frame = Frame::current(runtime);
    if (!runtime.has_ended(task)) {
        refuse_in_post(frame);
        if (frame != nullptr) check_descendant(runtime, task, *frame);
        const auto ask_to_be_woken = [&] { runtime.with_core([&](Core&) { task.node.is_awaited = true; }); };
        runtime.wait_until([&] { return has_ended(task); }, ask_to_be_woken);
    }
    if (!task.failure) return nullptr;
    runtime.with_core([&](Core& core) { core.ledger().see(*task.failure); });
    return task.error;
}

std::exception_ptr wait_for_group(Runtime& runtime, Group& group) {
    if (const Frame* frame = Frame::current(runtime); frame != nullptr && !group.is_drained()) {
        refuse_in_post(frame);
        if (group.owner != &frame->task) {
            throw error_in<UsageError>(frame->task, "a task may wait only for a TaskGroup that it made itself");
        }
    }
    runtime.wait_until([&] { return group.is_drained(); });
    return report(runtime, group, UINT64_MAX);
}

std::exception_ptr wait_for_all(Runtime& runtime) {
    if (const Frame* frame = Frame::current(runtime)) {
        refuse_in_post(frame);
        throw error_in<UsageError>(frame->task, "wait_all() would wait for this task itself: wait for its children "
                                                "with a TaskGroup or their handles");
    }
    Ledger& ledger = runtime.ledger();
    const std::uint64_t epoch = runtime.close_epoch();
    runtime.wait_until([&] { return ledger.is_drained(epoch); });
    return report(runtime, ledger.ungrouped(), epoch);
}

std::vector<TaskFailure> reported_failures(Runtime& runtime, const Group& group) {
    std::vector<TaskFailure> failures;
    runtime.with_core([&](Core&) {
        for (const auto& failure : group.reported) failures.push_back(failure->report);
    });
    return failures;
}

} // namespace ceria::detail
