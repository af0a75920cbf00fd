#pragma once

#include <ceria/Argument.h>
#include <ceria/Tag.h>
#include <ceria/TaskSetters.h>
#include <ceria/Where.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Function.h>
#include <ceria/detail/Refusal.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ceria {

class HTask;

namespace detail {
/// For `then` in `<ceria/async.h>`: spawns a task of Ceria's own that follows this one, and has that post.
CERIA_API void follow_with(const HTask& task, Function post, const char* file, int line);
} // namespace detail

/// A counted handle to a task. Dropping it neither cancels nor waits, and it may outlive its manager.
///
/// One thread sets a task up and spawns it; after that any thread may wait for it. A setter throws `UsageError` once
/// the task is spawned. A task that is never spawned does nothing. The compiler warns of a chain of setters that ends
/// with no `spawn`, and else a line on standard error does, unless the task was cancelled.
class CERIA_API HTask : public TaskSetters<HTask> {
public:
    /// A handle to no task.
    HTask() = default;
    /// Another handle to the same task.
    HTask(const HTask& other) noexcept;
    /// Leaves `other` with no task.
    HTask(HTask&& other) noexcept : task_(std::exchange(other.task_, nullptr)) {}
    /// Drops this handle, and takes the other.
    HTask& operator=(HTask other) noexcept {
        std::swap(task_, other.task_);
        return *this;
    }
    ~HTask(); // NOLINT(bugprone-exception-escape): it throws nothing

    /// Whether it has a task. Without one, each call below is a `UsageError`.
    explicit operator bool() const { return task_ != nullptr; }

    /// Sets an input, as `in` would.
    ///
    /// This is Cerium's indexed form, for a task created with no arguments. The arguments are the params if any was
    /// set, the inputs, then the outputs. Indices start at 0, leave no gap and stay below 1,024.
    template <class R>
    HTask& set_inData(std::size_t index, R&& range) & {
        return set_input(index, in(std::forward<R>(range)));
    }
    /// Sets an input of `count` elements, not bytes.
    template <class T>
    HTask& set_inData(std::size_t index, T* data, std::size_t count) & {
        return set_input(index, in(data, count));
    }

    /// Sets an output, as `inout` would: bytes that the task leaves alone keep their value.
    template <class R>
    HTask& set_outData(std::size_t index, R&& range) & {
        return set_output(index, inout(std::forward<R>(range)));
    }
    /// Sets an output of `count` elements, not bytes.
    template <class T>
    HTask& set_outData(std::size_t index, T* data, std::size_t count) & {
        return set_output(index, inout(data, count));
    }

    /// Sets a param. A kernel gets all the params through one `global` or `constant long*`.
    template <class T>
    HTask& set_param(std::size_t index, T value) & {
        if constexpr (detail::type_of<T>.is_number && !std::is_floating_point_v<T>) {
            set_integer(index, detail::to_argument(value));
        } else {
            static_assert(detail::always_false<T>, "A param is an integer: pass other values in the positional form.");
        }
        return *this;
    }

    /// Makes the inputs the outputs too. They are passed once.
    HTask& flip() &;
    /// Undoes `flip`.
    HTask& no_flip() &;

    /// Orders the task after `other`, which is spawned first. If `other` fails, this task is skipped.
    HTask& wait_for(const HTask& other) &;
    /// The same for the task that the tag names when this one is spawned. `spawn` throws `UsageError` if it names none.
    HTask& wait_for(Tag tag) &;

    /// Has the tag name this task from its `spawn` on. A task may carry several.
    HTask& set_tag(Tag tag) &;

    /// If the task has not started by then, it does not run: it ends with `Timeout`, and leaves its outputs as they
    /// were, but marked. A kernel has started once it is in a device's list.
    HTask& set_deadline(std::chrono::steady_clock::time_point deadline) &;

    /// Sets the task's last step, which runs on a host thread with the outputs in host memory and may not wait.
    /// `post()` runs on success. `post(std::exception_ptr)` always runs, and the error then counts as seen.
    template <class F>
    HTask& set_post(F&& post) & {
        constexpr bool plain = std::is_invocable_v<std::decay_t<F>&>;
        if constexpr (plain || std::is_invocable_v<std::decay_t<F>&, std::exception_ptr>) {
            attach_post(detail::Function(std::forward<F>(post), detail::PostShape{}), !plain);
        } else {
            static_assert(detail::always_false<F>, "A post takes nothing, or a std::exception_ptr.");
        }
        return *this;
    }

    /// Hands the task to the manager, once. Mistakes that show without a device are thrown here and leave the task
    /// unspawned; the others reach whoever waits.
    HTask& spawn();

    /// Returns when the task has ended, and throws its error if it has one. A task may wait only for its descendants.
    void wait() const;

    /// Makes the task and its descendants end with `Cancelled` unless they have started, and asks their CPU functions
    /// to stop. A kernel has started once it is in a device's list. It does not wait, and any thread may call it at any
    /// time.
    void cancel() const;

    /// Whether the task has ended, in any way.
    [[nodiscard]] bool done() const;

    /// @cond
    // The setters again, for a handle that has no name: nothing could spawn its task afterwards.
    template <class R>
    CERIA_UNSPAWNED HTask&& set_inData(std::size_t index, R&& range) && {
        return std::move(set_inData(index, std::forward<R>(range)));
    }
    template <class T>
    CERIA_UNSPAWNED HTask&& set_inData(std::size_t index, T* data, std::size_t count) && {
        return std::move(set_inData(index, data, count));
    }
    template <class R>
    CERIA_UNSPAWNED HTask&& set_outData(std::size_t index, R&& range) && {
        return std::move(set_outData(index, std::forward<R>(range)));
    }
    template <class T>
    CERIA_UNSPAWNED HTask&& set_outData(std::size_t index, T* data, std::size_t count) && {
        return std::move(set_outData(index, data, count));
    }
    template <class T>
    CERIA_UNSPAWNED HTask&& set_param(std::size_t index, T value) && {
        return std::move(set_param(index, value));
    }
    CERIA_UNSPAWNED HTask&& flip() && { return std::move(flip()); }
    CERIA_UNSPAWNED HTask&& no_flip() && { return std::move(no_flip()); }
    CERIA_UNSPAWNED HTask&& wait_for(const HTask& other) && { return std::move(wait_for(other)); }
    CERIA_UNSPAWNED HTask&& wait_for(Tag tag) && { return std::move(wait_for(tag)); }
    CERIA_UNSPAWNED HTask&& set_tag(Tag tag) && { return std::move(set_tag(tag)); }
    CERIA_UNSPAWNED HTask&& set_deadline(std::chrono::steady_clock::time_point deadline) && {
        return std::move(set_deadline(deadline));
    }
    template <class F>
    CERIA_UNSPAWNED HTask&& set_post(F&& post) && {
        return std::move(set_post(std::forward<F>(post)));
    }
    /// @endcond

private:
    friend class TaskManager;
    friend class TaskGroup;
    friend class Recording;
    friend TaskSetters;
    friend detail::Foreign;
    friend detail::Outside;
    friend void detail::follow_with(const HTask& task, detail::Function post, const char* file, int line);

    /// Takes over one count.
    explicit HTask(detail::Task& task) : task_(&task) {}

    [[nodiscard]] detail::Task& task() const;
    [[nodiscard]] detail::Task& unspawned(const char* call) const;
    void apply(const detail::WorkItems& items);
    void apply(Where where);
    void apply(detail::Priority priority);
    void apply(detail::TimeLimit limit);
    void apply(std::string_view name);
    HTask& set_input(std::size_t index, const detail::Argument& range);
    HTask& set_output(std::size_t index, const detail::Argument& range);
    HTask& set_integer(std::size_t index, const detail::Argument& value);
    HTask& attach_post(detail::Function post, bool takes_error);

    detail::Task* task_ = nullptr;
};

} // namespace ceria
