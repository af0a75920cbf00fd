#pragma once

#include "Errors.h"
#include "Loans.h"
#include "Turnstile.h"

#include <ceria/detail/Foreign.h>

#include <nanobind/nanobind.h>

#include <atomic>
#include <memory>
#include <span>
#include <utility>

namespace ceria::python {

/// Releases the GIL while it lives. The library's waits then run Python's signal handlers, and throw what they raise.
class Interruptible {
public:
    Interruptible();
    Interruptible(const Interruptible&) = delete;
    Interruptible& operator=(const Interruptible&) = delete;
    ~Interruptible() { detail::Foreign::set_wait_poll(outer_); }

private:
    nb::gil_scoped_release release_;
    detail::Foreign::Poll outer_;
};

/// A TaskManager that Python's threads share, and that one of them may close. Each call needs the GIL.
class Manager {
public:
    /// Keeps the manager open for one call. Throws `UsageError` if it has been closed.
    class Use {
    public:
        explicit Use(Manager& manager, nb::handle recorded = {});
        Use(const Use&) = delete;
        Use& operator=(const Use&) = delete;
        ~Use();

        TaskManager& operator*() const { return *manager_.tasks_; }

    private:
        friend Manager;

        Manager& manager_;
        nb::handle recorded_; ///< For `record`, the list that keeps what its tasks name.
        const Use* outer_;    ///< On this thread.
    };

    explicit Manager(const Config& config) : tasks_(std::make_unique<TaskManager>(config)) {}
    Manager(const Manager&) = delete;
    Manager& operator=(const Manager&) = delete;
    ~Manager();

    /// Calls `action` with the TaskManager and without the GIL.
    template <class Action>
    auto call(const Action& action) {
        const Use use(*this);
        const Interruptible interruptible;
        return action(*use);
    }

    /// Calls `wait` without the GIL, and then frees what ended tasks have named. A closed manager has no task to wait
    /// for, and then it keeps the GIL, which a thread could not take again if the interpreter is exiting.
    template <class Wait>
    void wait(const Wait& wait) {
        if (!tasks_) return wait();
        try {
            const Counted counted(waiters_);
            const Interruptible interruptible;
            wait();
        } catch (...) {
            end_loans_after_wait();
            throw;
        }
        end_loans_after_wait();
    }

    /// Calls `spawn`, which returns a task, without the GIL, and keeps `kept` alive for that task. The caller has a
    /// Use.
    template <class Spawn>
    HTask lend(nb::handle kept, const Spawn& spawn) {
        if (const nb::handle recorded = list_of_recording(); recorded.is_valid()) {
            nb::borrow<nb::list>(recorded).append(kept);
            return spawn();
        }
        Loans::List loan(1);
        Loans::Loan& own = loan.front();
        own.kept = nb::borrow(kept);
        {
            const Interruptible interruptible;
            own.task = spawn();
        }
        HTask task = own.task;
        loans_.add(loan);
        loans_.end_some();
        free_dropped_errors();
        return task;
    }
    /// For objects whose tasks are unknown, as after a replay that was refused half-way.
    void keep_until_closed(nb::handle kept) {
        kept_until_closed_[nb::int_(reinterpret_cast<std::uintptr_t>(kept.ptr()))] = kept;
    }

    void wait_all();
    /// Cancels each task that has not started.
    void cancel_all() const { loans_.cancel_tasks(); }
    /// Waits for every task, ends the manager, and then throws what `wait_all` would. If a signal handler raises first,
    /// the manager stays open.
    void close();
    [[nodiscard]] bool is_open() const { return is_open_; }
    [[nodiscard]] bool is_in_task() const { return tasks_ && detail::Foreign::is_in_task(*tasks_); }

    /// Returns when one of the tasks has ended, or `wake` has been called since the last return. For one thread.
    void await_any(std::span<const HTask> tasks);
    void wake();

    Turnstile turnstile; ///< For its Python functions on small arrays.

private:
    class Counted {
    public:
        explicit Counted(int& count) : count_(++count) {}
        Counted(const Counted&) = delete;
        Counted& operator=(const Counted&) = delete;
        ~Counted() { --count_; }

    private:
        int& count_;
    };

    [[nodiscard]] nb::handle list_of_recording() const;
    void end_loans_after_wait();
    std::exception_ptr end();

    std::unique_ptr<TaskManager> tasks_;
    bool is_open_ = true;
    int users_ = 0;   ///< The `Use`s of all threads.
    int waiters_ = 0; ///< The threads in `wait`. They need only a handle, so new ones may come until `tasks_` is gone.
    std::atomic<bool> is_woken_{false};
    Loans loans_;
    nb::dict kept_until_closed_;
};

} // namespace ceria::python
