#include "api/Continuation.h"

#include "api/Recorder.h"
#include "api/Runtime.h"
#include "api/Waits.h"

#include <ceria/Error.h>

#include <utility>

namespace ceria::detail {

namespace {

void refuse_inner_continuation(const Runtime& runtime) {
    Recorder::refuse_wait(runtime, "then()");
    // It would be that task's child or in its group, and could then wait for itself.
    if (const Frame* const frame = Frame::current(runtime))
        throw error_in<UsageError>(frame->task, "then() was called inside it: spawn a task with wait_for instead");
}

void await_if_allowed(Runtime& runtime, std::span<Task* const> tasks, Group* group) {
    try {
        for (Task* task : tasks) await_task(*task);
        if (group != nullptr) await_group(runtime, *group);
    } catch (const UsageError&) { // NOLINT(bugprone-empty-catch): the caller has the first error to throw
    }
}

} // namespace

void spawn_continuation(Runtime& runtime, std::span<Task* const> tasks, Group* group, Job job, Function post) {
    CountedTask task;
    try {
        refuse_inner_continuation(runtime);
        task.reset(&runtime.create(job, {}));
        for (Task* awaited : tasks) task->add_wait(*awaited);
        task->is_empty = true;
        Extras& extras = task->more();
        extras.name = "then";
        extras.role = role::Continuation{group};
        extras.post = std::move(post);
        extras.post_takes_error = true;
        runtime.spawn(*task);
    } catch (...) {
        // The callback goes as this unwinds, and it may own the tasks' arrays.
        await_if_allowed(runtime, tasks, group);
        throw;
    }
}

} // namespace ceria::detail
