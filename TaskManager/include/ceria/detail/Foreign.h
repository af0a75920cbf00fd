#pragma once

// What the interfaces for C and Python need beyond the public one, since they learn types only at run time.

#include <ceria/HTask.h>
#include <ceria/TaskGroup.h>
#include <ceria/TaskManager.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Function.h>
#include <ceria/detail/Reducer.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace ceria::detail {

/// The shape of a function that takes the `Call` itself, and so any arguments. `local` ones are left out.
struct CallShape : Shape<Lead::sched_task> {
    template <class F>
    static void call(F& function, Call& call) {
        function(call);
    }
};

/// A Buffer whose element type is known only at run time. An empty one has no handle.
struct UntypedBuffer {
    std::shared_ptr<BufferState> handle;
    std::byte* data = nullptr;
};

struct CERIA_API Foreign {
    /// Elements of which only the size is known. The result lasts as long as the process.
    static const Type& struct_type(std::size_t size);
    /// A sum, minimum or maximum, with its usual identity. Throws `ArgumentError` unless `type` is a number.
    static std::shared_ptr<const Reducer> reducer(Fold fold, const Type& type);

    static UntypedBuffer allocate(TaskManager& manager, const Type& type, std::size_t count);
    static UntypedBuffer adopt(TaskManager& manager, std::span<std::byte> bytes);

    static void register_function(TaskManager& manager, CommandId command, Function function) {
        manager.register_function(command, std::move(function));
    }
    /// Gives a command a CPU function that calls what each of its tasks has brought.
    static void register_brought_function(TaskManager& manager, CommandId command);
    /// For an unspawned task of such a command. The callable is trivially copyable, and has the shape `CallShape`.
    static void bring_function(HTask& task, Function function);

    /// `owner` is a manager or a group.
    template <class Owner>
    static HTask create_task(Owner& owner, Job& job, std::span<const Argument> arguments) {
        return owner.create(job, arguments);
    }
    template <class Owner>
    static HTask create_copy(Owner& owner, const Argument& from, const Argument& to, const Argument* count,
                             const char* file, int line) {
        return owner.create_copy_of(from, to, count, file, line);
    }

    /// Whether the calling thread is running one of the manager's tasks, and so may not end it.
    static bool is_in_task(const TaskManager& manager);
    /// Whether the calling thread is inside the manager's `record`.
    static bool is_recording(const TaskManager& manager);

    // Unlike `done` and `wait`, these three show the program nothing, and so lift no mark.
    static bool has_ended(const HTask& task);
    /// Whether the task has ended and no mark of its failure lies on lent memory, so that its arrays may be freed.
    static bool has_let_go(const HTask& task);
    /// Returns when one of the tasks has ended, or `is_woken` has been set and `wake` called. They are the manager's.
    static void await_any(TaskManager& manager, std::span<const HTask> tasks, const std::atomic<bool>& is_woken);
    static void wake(TaskManager& manager);

    /// Has the calling thread's waits call `poll` twenty times a second, or nothing if it is null. What it throws ends
    /// the wait, and the tasks go on. Destructors must not run meanwhile, since they wait too. Returns the one before.
    using Poll = void (*)();
    static Poll set_wait_poll(Poll poll);
};

} // namespace ceria::detail
