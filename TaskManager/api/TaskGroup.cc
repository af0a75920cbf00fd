#include <ceria/TaskGroup.h>

#include "api/ArgumentViews.h"
#include "api/Continuation.h"
#include "api/CopyTask.h"
#include "api/ExitGuard.h"
#include "api/Recorder.h"
#include "api/Runtime.h"
#include "api/Waits.h"

namespace ceria {

namespace {

detail::Group& take_group(detail::Runtime& runtime, std::int32_t worker) {
    runtime.refuse_if_inherited();
    detail::SharedPool<detail::Group>& groups = runtime.groups();
    if (detail::Group* const shelved = worker >= 0 ? groups.take_shelved(worker) : nullptr) return *shelved;
    return groups.with_pool([](detail::Pool<detail::Group>& pool) -> detail::Group& { return pool.take(); });
}

detail::Group& open_group(detail::Runtime& runtime, std::size_t max_in_flight) {
    if (max_in_flight == 0) throw UsageError("a TaskGroup's max_in_flight must be at least 1");
    const detail::Frame* const frame = detail::Frame::current(runtime);
    if (frame != nullptr && frame->in_post) {
        throw detail::error_in<UsageError>(frame->task, "a post may not wait, so it cannot make a TaskGroup");
    }
    detail::Group& group = take_group(runtime, detail::Frame::cpu_of(frame));
    group.owner = frame == nullptr ? nullptr : &frame->task;
    group.owner_depth = frame == nullptr ? 0 : frame->task.depth();
    group.max_in_flight = max_in_flight;
    group.priority = 0;
    group.is_cancelled.store(false, std::memory_order_relaxed);
    group.is_closed.store(false, std::memory_order_relaxed);
    return group;
}

} // namespace

TaskGroup::TaskGroup(TaskManager& manager, std::size_t max_in_flight)
    : runtime_(manager.runtime_.get()), group_(&open_group(*runtime_, max_in_flight)),
      exceptions_at_start_(std::uncaught_exceptions()) {}

TaskGroup::~TaskGroup() noexcept(false) { // NOLINT(bugprone-exception-escape): throwing is its contract
    if (group_ == nullptr) return;
    const detail::OnShortage shortage(detail::OnShortage::persist);
    // A task's own group is on its stack, where `exit` does not reach.
    const bool may_be_static = group_->owner == nullptr && !group_->is_drained();
    if (runtime_->is_inherited() || (may_be_static && detail::is_left_to_the_process(*runtime_))) return;
    std::exception_ptr error;
    try {
        if (!group_->is_drained() || group_->has_failures) error = detail::wait_for_group(*runtime_, *group_, false);
        detail::release_group(*runtime_, *group_);
    } catch (const UsageError&) {
        // Its tasks still count in it, so it is not reused. Their errors go to `wait_all`.
        ++group_->generation;
        error = std::current_exception();
        runtime_->groups().lose_one();
    }
    if (error && std::uncaught_exceptions() <= exceptions_at_start_) std::rethrow_exception(error);
}

detail::Group& TaskGroup::group() const {
    if (group_ == nullptr) throw UsageError("the TaskGroup was used after its then(), which has ended it");
    return *group_;
}

void TaskGroup::end_with(detail::Function post, const char* file, int line) {
    // Beforehand, since the callback may have destroyed this object by the time that it has been spawned.
    detail::Group& own = group();
    own.is_closed = true;
    group_ = nullptr;
    try {
        detail::spawn_continuation(*runtime_, {}, &own, {[] {}, file, line}, std::move(post));
    } catch (...) {
        own.is_closed = false;
        group_ = &own;
        throw;
    }
}

HTask TaskGroup::create(detail::Job& job, std::span<const detail::Argument> arguments) {
    detail::Group& own = group();
    return take_in(own, runtime_->create(job, arguments));
}

HTask TaskGroup::create_copy_of(const detail::Argument& from, const detail::Argument& to, const detail::Argument* count,
                                const char* file, int line) {
    detail::Group& own = group();
    return take_in(own, detail::create_copy(*runtime_, from, to, count, file, line));
}

HTask TaskGroup::take_in(detail::Group& group, detail::Task& task) {
    task.group = &group;
    task.group_generation = group.generation.load(std::memory_order_relaxed);
    return HTask(task);
}

HTask TaskGroup::create_task(detail::Job job, const Arguments& arguments) {
    return create(job, detail::ArgumentViews(arguments).all());
}

HTask TaskGroup::create_sync_task(const char* file, int line) {
    return create_task({[] {}, file, line}).NDrange({0});
}

void TaskGroup::wait() {
    detail::Group& own = group();
    detail::Recorder::refuse_wait(*runtime_, "a TaskGroup's wait()");
    if (const std::exception_ptr error = detail::wait_for_group(*runtime_, own, true)) std::rethrow_exception(error);
}

void TaskGroup::cancel() {
    detail::Group& own = group();
    runtime_->refuse_if_inherited();
    own.is_cancelled = true;
    runtime_->stopper().note_cancel();
}

std::vector<TaskFailure> TaskGroup::failures() const {
    return detail::reported_failures(*runtime_, group());
}

} // namespace ceria
