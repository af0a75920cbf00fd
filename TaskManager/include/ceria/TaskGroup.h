#pragma once

#include <ceria/Arguments.h>
#include <ceria/Error.h>
#include <ceria/HTask.h>
#include <ceria/TaskManager.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Job.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ceria {

namespace detail {
struct Group;
}

/// Tasks that are waited for together, and whose errors are kept apart from other tasks'. A group changes no order.
///
/// Declared after the arrays that its tasks name, it keeps them alive long enough, also when an exception unwinds.
/// A group made inside a task holds only that task's descendants.
class CERIA_API TaskGroup {
public:
    /// As `max_in_flight`, it lets any number of tasks be unfinished.
    static constexpr std::size_t no_limit = SIZE_MAX;

    /// While `max_in_flight` of its tasks are unfinished, `spawn` of another waits. A post, or a task that did not make
    /// the group, may not wait and is let through. Throws `UsageError` for a limit of 0.
    explicit TaskGroup(TaskManager& manager, std::size_t max_in_flight = no_limit);
    TaskGroup(const TaskGroup&) = delete;
    TaskGroup& operator=(const TaskGroup&) = delete;
    /// Waits, then throws an error that nobody has seen, unless it is a cancellation or an exception is already
    /// unwinding.
    ~TaskGroup() noexcept(false); // NOLINT(bugprone-exception-escape): throwing is its contract

    /// As `TaskManager::create_task`. The task must be spawned while the group lives.
    template <class... Given>
    [[nodiscard]] HTask create_task(detail::Job job, const Given&... arguments) {
        return create(job, std::array<detail::Argument, sizeof...(Given)>{detail::to_argument(arguments)...});
    }
    /// The same, with a list of arguments that was made at run time.
    [[nodiscard]] HTask create_task(detail::Job job, const Arguments& arguments);

    /// As `TaskManager::create_copy`.
    template <class From, class To>
    [[nodiscard]] HTask create_copy(From&& from, To&& to, const char* file = __builtin_FILE(),
                                    int line = __builtin_LINE()) {
        const auto [source, target] = detail::ends_of_copy(std::forward<From>(from), std::forward<To>(to));
        return create_copy_of(source, target, nullptr, file, line);
    }
    /// As `TaskManager::create_copy`, with a count.
    template <class From, class To>
    [[nodiscard]] HTask create_copy(From&& from, To&& to, const detail::Argument& count,
                                    const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        const auto [source, target] = detail::ends_of_copy(std::forward<From>(from), std::forward<To>(to));
        return create_copy_of(source, target, &count, file, line);
    }

    /// As `TaskManager::create_sync_task`.
    [[nodiscard]] HTask create_sync_task(const char* file = __builtin_FILE(), int line = __builtin_LINE());

    /// Lets all the group's tasks end, then throws the first cause among the errors that nobody has seen. The group
    /// can be used again.
    void wait();

    /// Ends the group without waiting. Once its tasks have ended and its marks have lifted, `f(std::exception_ptr)`
    /// gets what `wait` would throw, or null, and that error counts as seen. `f` follows a post's rules, and may free
    /// arrays that no unfinished task names. `wait_all` waits for it, and reports what it throws.
    ///
    /// The group may be destroyed at once, and any other use of it is a `UsageError`. So is a call inside a task, a
    /// post or `record`.
    template <class F>
    void then(F&& f, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        if constexpr (std::is_invocable_v<std::decay_t<F>&, std::exception_ptr>) {
            end_with(detail::Function(std::forward<F>(f), detail::PostShape{}), file, line);
        } else {
            static_assert(detail::always_false<F>, "The callback of then() takes a std::exception_ptr.");
        }
    }

    /// Cancels the group's tasks as `HTask::cancel` does, and those spawned from now until `wait` returns.
    void cancel();

    /// The tasks that the latest `wait` found failed or skipped, in spawn order.
    [[nodiscard]] std::vector<TaskFailure> failures() const;

private:
    friend detail::Foreign;

    HTask create(detail::Job& job, std::span<const detail::Argument> arguments);
    HTask create_copy_of(const detail::Argument& from, const detail::Argument& to, const detail::Argument* count,
                         const char* file, int line);
    static HTask take_in(detail::Group& group, detail::Task& task);
    void end_with(detail::Function post, const char* file, int line);
    /// Throws `UsageError` after `then`.
    [[nodiscard]] detail::Group& group() const;

    detail::Runtime* runtime_; ///< It lives until its last group has ended.
    detail::Group* group_;     ///< Null after `then`.
    int exceptions_at_start_;
};

} // namespace ceria
