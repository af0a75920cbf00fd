#pragma once

#include "cpu/ProgramCall.h"
#include "graph/Task.h"

#include <ceria/Where.h>

namespace ceria::detail {

/// What the calling thread is doing for a manager. It tells `spawn` whose child a task is, and a wait what it may do.
struct Frame {
    Task& task;
    Where worker;
    bool in_post = false;

    /// The parent of what it spawns: a post's are siblings of its task.
    static Task* parent_in(const Frame* frame) {
        return frame == nullptr ? nullptr : frame->in_post ? frame->task.parent : &frame->task;
    }

    /// The innermost frame if it belongs to that manager, else null.
    static Frame* current(const Runtime& runtime);
};

/// Lives while a device's thread is in a native function, where a wait could never end.
class NativeScope {
public:
    NativeScope();
    NativeScope(const NativeScope&) = delete;
    NativeScope& operator=(const NativeScope&) = delete;
    ~NativeScope();

    static bool is_active();
};

/// The manager, as the thread that runs a task's phase sees it.
class Employer {
public:
    /// The task's post is about to run, and takes the error.
    virtual void begin_post(Task& task) = 0;

    const Surroundings surroundings{};

protected:
    ~Employer() = default;
};

/// Whether several workers may share the task's phase.
inline bool is_split(const Task& task) {
    return task.phase == Task::Phase::function && task.function->type().lead == Lead::block;
}

/// Does the task's phase on this thread and keeps any error in the task. Returns whether the caller must hand it back,
/// which among the workers that share a task falls to the last.
bool execute(Task& task, Where worker, Employer& employer) noexcept;

} // namespace ceria::detail
