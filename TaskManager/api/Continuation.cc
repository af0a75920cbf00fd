#include "api/Continuation.h"

#include "api/Recorder.h"
#include "api/Runtime.h"

#include <ceria/Error.h>

#include <utility>

namespace ceria::detail {

void spawn_continuation(Runtime& runtime, std::span<Task* const> tasks, Group* group, Job job, Function post) {
    Recorder::refuse_wait(runtime, "then()");
    // It would be that task's child or in its group, and could then wait for itself.
    if (const Frame* const frame = Frame::current(runtime))
        throw error_in<UsageError>(frame->task, "then() was called inside it: spawn a task with wait_for instead");
    const CountedTask task(&runtime.create(job, {}));
    for (Task* awaited : tasks) task->add_wait(*awaited);
    task->is_empty = true;
    Extras& extras = task->more();
    extras.name = "then";
    extras.role = role::Continuation{group};
    extras.post = std::move(post);
    extras.post_takes_error = true;
    runtime.spawn(*task);
}

} // namespace ceria::detail
