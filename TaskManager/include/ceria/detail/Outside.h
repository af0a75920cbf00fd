#pragma once

// What a library such as ceria-mpi needs for tasks that wait for events outside the manager, and hold no thread.

#include <ceria/HTask.h>
#include <ceria/SchedTask.h>
#include <ceria/TaskManager.h>
#include <ceria/detail/Export.h>

#include <exception>

namespace ceria::detail {

/// A source of events that have to be polled for. The CPU workers call it, one at a time.
class Poller {
public:
    /// A worker is between tasks, or idle. It must not wait.
    virtual void poll() noexcept = 0;
    /// A worker is going to sleep, and already counts as asleep.
    virtual void note_sleep() noexcept = 0;

protected:
    ~Poller() = default;
};

struct CERIA_API Outside {
    /// Gives an unspawned task to the I/O threads, or if it `is_brief` to whichever thread finds it ready. A brief
    /// task's function and post take less time than waking a thread, and neither wait nor spawn.
    static void prepare(HTask& task, bool is_brief);

    /// For the function of a prepared task with no timeout. The task then goes on, with its ranges, until `end`.
    [[nodiscard]] static Task& keep_open(SchedTask& running);
    /// Call it once, on any thread. With an `error` the task fails. Brief tasks may run meanwhile, so hold no lock that
    /// they take.
    static void end(Task& open, const std::exception_ptr& error);

    /// Null takes the poller away. When this returns, no worker is in the one before.
    static void set_poller(TaskManager& manager, Poller* poller);
    [[nodiscard]] static bool has_sleeping_worker(const TaskManager& manager);
};

} // namespace ceria::detail
