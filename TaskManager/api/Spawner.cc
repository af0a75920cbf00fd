#include "api/Spawner.h"

#include "api/Preparation.h"
#include "api/Recorder.h"
#include "api/Runtime.h"
#include "api/Waits.h"
#include "check/Inspection.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

[[noreturn, gnu::cold]] void refuse_after_end(const char* call) {
    throw UsageError(fmt::format("{} was called after the TaskManager ended", call));
}

[[noreturn, gnu::cold]] void refuse_in_native(const Task& task) {
    throw error_in<UsageError>(task, "a native function may not spawn it: give the function's own task a post");
}

} // namespace

Task& Spawner::create(Job& job, std::span<const Argument> arguments) {
    if (runtime_.is_closed()) refuse_after_end("create_task");
    runtime_.refuse_if_inherited();
    if (!job.function && runtime_.cpu().is_asleep()) rouse_device_for(job);
    Task& task = runtime_.take_task(Frame::cpu_of(Frame::current(runtime_)));
    task.file = job.file;
    task.line = job.line;
    task.command = job.command.value;
    task.has_command = !job.function;
    if (job.function) task.callable = std::move(job.function);
    if (arguments.empty()) return task;
    try {
        set_arguments(task, arguments);
    } catch (...) {
        runtime_.tasks().release(task);
        throw;
    }
    return task;
}

/// After a pause the caches are cold, and a task takes as long to reach a list as the device's thread does to wake.
/// The task may yet go to a CPU worker, so there is one try for each list that has been sent.
void Spawner::rouse_device_for(const Job& job) {
    if (runtime_.registry().find(job.command.value).kernel != nullptr) runtime_.driver_jobs().rouse_last_device();
}

template <class Push>
std::uint64_t Spawner::push_when_room(Push push) {
    std::uint64_t number = 0;
    while ((number = push()) == 0) {
        // A full inbox keeps a coordinator busy for longer than the shortest sleep.
        runtime_.read_mail_now();
        if (runtime_.cpu().has_coordinator()) {
            std::this_thread::sleep_for(std::chrono::microseconds(1));
        } else {
            std::this_thread::yield();
        }
    }
    full_fence();
    return number;
}

void Spawner::spawn(Task& task) {
    if (runtime_.is_closed()) refuse_after_end("spawn");
    runtime_.refuse_if_inherited();
    Frame* const frame = Frame::current(runtime_);
    if (frame == nullptr && NativeScope::is_active()) refuse_in_native(task);
    if (runtime_.recorders.load(std::memory_order_relaxed) != 0 && task.internal_work() == InternalWork::none) {
        if (Recorder* const recorder = Recorder::current(runtime_)) return recorder->add(task);
    }
    if (frame != nullptr && frame->in_post) join_posts_group(task, *frame);
    const Group* const group = task.group;
    const bool is_limited = group != nullptr && group->is_limited() && group->generation == task.group_generation;
    const std::uint64_t number = is_limited          ? submit_within_limit(task, frame)
                                 : task.has_settings ? submit_with_tags(task, frame)
                                                     : submit(task, frame);
    if (frame == nullptr) {
        if (number % Throttle::interval < task.bulk())
            throttle_.wait_if_ahead(number, [this] { return ended_.load(std::memory_order_relaxed); });
    } else if (Frame::parent_in(frame) != nullptr) {
        runtime_.children().pace(*frame);
    }
}

[[gnu::noinline]] std::uint64_t Spawner::submit_within_limit(Task& task, const Frame* frame) {
    Group& group = *task.group;
    take_room_in(runtime_, group, frame);
    try {
        return submit_with_tags(task, frame);
    } catch (...) {
        --group.in_flight;
        runtime_.ring_waiters();
        throw;
    }
}

[[gnu::noinline]] std::uint64_t Spawner::submit_with_tags(Task& task, const Frame* frame) {
    if (!task.has_settings || (task.extras->tags.empty() && task.extras->awaited_tags.empty()))
        return submit(task, frame);
    std::uint64_t number = 0;
    runtime_.tags().spawn(task, [&] { number = submit(task, frame); });
    return number;
}

/// Returns the `bulk` of all that Core has been given, or 0 if the workers keep this one.
[[gnu::always_inline]] inline std::uint64_t Spawner::submit(Task& task, const Frame* frame) {
    prepare(task, runtime_.registry(), runtime_.config().cpu_workers, frame);
    if (frame != nullptr && !frame->task.has_spawned.load(std::memory_order_relaxed))
        frame->task.has_spawned.store(true, std::memory_order_relaxed);
    if (frame != nullptr && task.parent != nullptr) {
        task.lineage.order = frame->next_order(runtime_.next_serial());
        if (runtime_.children().try_keep(task, *frame)) return 0;
    }
    return submit_to_core(task, frame);
}

std::uint64_t Spawner::submit_to_core(Task& task, const Frame* frame) {
    if (task.parent != nullptr || task.has_waits) runtime_.children().make_way_for(task);
    // If only a CPU worker can run it and all are busy, the first to finish reads the mail soon enough.
    const bool can_wait = frame == nullptr && !task.may_use_device() && task.where.kind != Where::Kind::io &&
                          task.internal_work() == InternalWork::none && task.priority() == 0;

    if (runtime_.config().check && task.internal_work() == InternalWork::none && !task.accesses.empty()) {
        // A trial run, which settles what is lent and what is a Buffer.
        runtime_.buffers().admit(task, [] { return 0; });
        task.more().checking.inspection = std::make_shared<Inspection>(task, *runtime_.snapshots());
    }

    const auto push = [&] {
        BufferTable& buffers = runtime_.buffers();
        Tracer* const tracer = runtime_.tracer();
        if (const std::uint64_t version = buffers.version(); tracer == nullptr && buffers.admits_at_a_glance(task))
            return inbox_.try_spawn(task, [&] { return buffers.version() == version; });
        return buffers.admit(task, [&] {
            if (tracer != nullptr) tracer->spawned(task);
            return inbox_.try_spawn(task, [] { return true; });
        });
    };
    const bool may_use_device = task.may_use_device();
    std::uint64_t number = 0;
    try {
        if (may_use_device && task.function == nullptr && !task.is_of_bundle()) check_devices(task, runtime_.devices());
        number = push_when_room(push);
    } catch (...) {
        if (task.has_settings) task.extras->checking.inspection = nullptr;
        throw;
    }
    // A device need not wait for a worker to wake.
    if (may_use_device && !runtime_.cpu().has_searcher()) runtime_.try_pass();
    if (!runtime_.cpu().rouse() && !can_wait) runtime_.ensure_reader();
    return number;
}

std::uint64_t Spawner::close_epoch() {
    runtime_.refuse_if_inherited();
    return push_when_room([&] { return inbox_.try_close_epoch(); });
}

} // namespace ceria::detail
