#pragma once

#include "cpu/ProgramCall.h"
#include "graph/Task.h"
#include "support/Throttle.h"

#include <ceria/Where.h>

#include <memory>

namespace ceria::detail {

/// What the calling thread is doing for a manager. It tells `spawn` whose child a task is, and a wait what it may do.
struct Frame {
    Task& task;
    Where worker;
    bool in_post = false;
    std::uint64_t spawned = 0;            ///< How many children it has spawned.
    std::unique_ptr<Throttle> throttle{}; ///< Null until it has been far ahead of them.

    /// The place in spawn order of the next of those. `next_serial` is the graph's.
    [[nodiscard]] SpawnOrder next_order(std::uint64_t next_serial) const {
        return {next_serial - 1, (task.parent == nullptr ? 0 : task.lineage.order.step) + spawned + 1};
    }

    /// The parent of what it spawns: a post's are siblings of its task.
    static Task* parent_in(const Frame* frame) {
        return frame == nullptr ? nullptr : frame->in_post ? frame->task.parent : &frame->task;
    }

    /// The innermost frame if it belongs to that manager, else null.
    static Frame* current(const Runtime& runtime) {
        return innermost != nullptr && innermost->task.runtime == &runtime ? innermost : nullptr;
    }
    /// The index of the CPU worker that runs it, or -1.
    static std::int32_t cpu_of(const Frame* frame) {
        return frame != nullptr && frame->worker.kind == Where::Kind::cpu ? frame->worker.index : -1;
    }

    static inline constinit thread_local Frame* innermost = nullptr;
};

/// Lives while a device's thread is in a native function, where a wait could never end.
class NativeScope {
public:
    NativeScope() { is_active_ = true; }
    NativeScope(const NativeScope&) = delete;
    NativeScope& operator=(const NativeScope&) = delete;
    ~NativeScope() { is_active_ = false; }

    static bool is_active() { return is_active_; }

private:
    static inline constinit thread_local bool is_active_ = false;
};

/// The manager, as the thread that runs a task's phase sees it.
class Employer {
public:
    /// The task's post is about to run, and takes the error.
    /// Returns the error to give it.
    virtual std::exception_ptr begin_post(Task& task) = 0;

    const Surroundings surroundings{};

protected:
    ~Employer() = default;
};

/// Whether several workers may share the task's phase.
inline bool is_split(const Task& task) {
    return task.phase == Task::Phase::function && task.has_blocks();
}

/// Does the task's phase on this thread and keeps any error in the task. Returns whether the caller must hand it back,
/// which among the workers that share a task falls to the last.
bool execute(Task& task, Where worker, Employer& employer) noexcept;

/// Calls the function of a kept child, which has no blocks, reductions, timeout or post, and keeps any error in it.
void execute_kept(Task& child, Where worker, Employer& employer) noexcept;

} // namespace ceria::detail
