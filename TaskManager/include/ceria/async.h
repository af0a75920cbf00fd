#pragma once

/// @file
/// Ways to learn of an end with no thread waiting for it: a callback, a future, and `co_await`.

#include <ceria/HTask.h>
#include <ceria/TaskGroup.h>

#include <coroutine>
#include <exception>
#include <future>
#include <type_traits>
#include <utility>

namespace ceria {

/// Calls `f(std::exception_ptr)` once a spawned task has ended, with what `wait()` would throw, or null. That error
/// counts as seen. `f` follows a post's rules. `wait_all` waits for it, and reports what it throws. Throws `UsageError`
/// inside a task, a post or `record`.
template <class F>
void then(const HTask& task, F&& f, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    auto post = [task, f = std::forward<F>(f)](const std::exception_ptr& /*that it was skipped*/) mutable {
        std::exception_ptr error;
        try {
            task.wait();
        } catch (...) {
            error = std::current_exception();
        }
        f(error);
    };
    detail::follow_with(task, detail::Function(std::move(post), detail::PostShape{}), file, line);
}

/// The same as `group.then(f)`, which ends the group.
template <class F>
void then(TaskGroup& group, F&& f, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    group.then(std::forward<F>(f), file, line);
}

/// A future that is ready once a task or a group has ended, and whose `get()` throws its error. It is made with `then`.
template <class TaskOrGroup>
[[nodiscard]] std::future<void> future_of(TaskOrGroup&& awaited, const char* file = __builtin_FILE(),
                                          int line = __builtin_LINE()) {
    std::promise<void> promise;
    std::future<void> future = promise.get_future();
    auto keep = [promise = std::move(promise)](const std::exception_ptr& error) mutable {
        error ? promise.set_exception(error) : promise.set_value();
    };
    then(awaited, std::move(keep), file, line);
    return future;
}

namespace detail {

template <class Awaited, class Resume>
struct EndAwaiter {
    Awaited awaited;
    Resume resume;
    const char* file;
    int line;
    std::exception_ptr error = nullptr;

    [[nodiscard]] bool await_ready() const noexcept { return false; }
    void await_suspend(std::coroutine_handle<> coroutine) {
        // The coroutine may destroy this awaiter as soon as it is handed on.
        auto hand_on = [this, coroutine, own = std::move(resume)](const std::exception_ptr& outcome) mutable {
            error = outcome;
            own(coroutine);
        };
        then(awaited, std::move(hand_on), file, line);
    }
    void await_resume() const {
        if (error) std::rethrow_exception(error);
    }
};

} // namespace detail

/// For `co_await`, which then throws the task's error. It is made with `then`, whose callback calls
/// `resume(std::coroutine_handle<>)`. That should hand the coroutine to a thread of the program's, since one that goes
/// on at once is under a post's rules.
template <class Resume>
[[nodiscard]] auto end_of(HTask task, Resume resume, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return detail::EndAwaiter<HTask, Resume>{std::move(task), std::move(resume), file, line};
}

/// The same for a group, which the `co_await` ends.
template <class Resume>
[[nodiscard]] auto end_of(TaskGroup& group, Resume resume, const char* file = __builtin_FILE(),
                          int line = __builtin_LINE()) {
    return detail::EndAwaiter<TaskGroup&, Resume>{group, std::move(resume), file, line};
}

} // namespace ceria
