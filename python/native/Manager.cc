#include "Manager.h"

#include <ceria/Error.h>

#include <chrono>
#include <thread>

namespace ceria::python {

namespace {

thread_local const Manager::Use* innermost_use = nullptr;
thread_local bool is_in_signal_handler = false;

void run_signal_handlers() {
    const nb::gil_scoped_acquire gil;
    if (!gil) return;
    // A handler may drop an object whose destructor waits.
    const detail::Foreign::Poll poll = detail::Foreign::set_wait_poll(nullptr);
    const bool was_in_handler = std::exchange(is_in_signal_handler, true);
    const bool has_raised = PyErr_CheckSignals() != 0;
    is_in_signal_handler = was_in_handler;
    detail::Foreign::set_wait_poll(poll);
    if (has_raised) throw nb::python_error();
}

/// Other threads change the count, under the GIL.
void sleep_until_zero(const int& count) {
    while (count != 0) {
        const nb::gil_scoped_release release;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

} // namespace

Interruptible::Interruptible() : outer_(detail::Foreign::set_wait_poll(run_signal_handlers)) {}

Manager::Use::Use(Manager& manager, nb::handle recorded)
    : manager_(manager), recorded_(recorded), outer_(innermost_use) {
    if (!manager.is_open_) throw UsageError("the TaskManager has been closed");
    ++manager.users_;
    innermost_use = this;
}

Manager::Use::~Use() {
    innermost_use = outer_;
    --manager_.users_;
}

/// The package closes every manager. This is for one in a forked child, and for one whose closing was interrupted.
Manager::~Manager() {
    if (tasks_) end();
}

nb::handle Manager::list_of_recording() const {
    if (!detail::Foreign::is_recording(*tasks_)) return {};
    const Use* use = innermost_use;
    while (&use->manager_ != this || !use->recorded_.is_valid()) use = use->outer_;
    return use->recorded_;
}

void Manager::end_loans_after_wait() {
    loans_.end_after_wait();
    free_dropped_errors();
}

void Manager::wait_all() {
    const Use use(*this);
    wait([&] { (*use).wait_all(); });
    loans_.end_all_due();
}

void Manager::close() {
    if (!is_open_) return;
    bool is_in_use = is_in_signal_handler || is_in_task();
    for (const Use* use = innermost_use; use != nullptr; use = use->outer_)
        is_in_use = is_in_use || &use->manager_ == this;
    if (is_in_use) throw UsageError("close() was called inside a task, record() or a wait, and would wait for itself");

    std::exception_ptr error;
    try {
        wait_all();
    } catch (const nb::python_error&) {
        throw;
    } catch (...) {
        error = std::current_exception();
    }
    // Another thread may have begun to close it meanwhile.
    if (std::exchange(is_open_, false)) {
        sleep_until_zero(users_);
        const std::exception_ptr later = end();
        sleep_until_zero(waiters_);
        if (!error) error = later;
    }
    if (error) std::rethrow_exception(error);
}

/// Returns the error of the tasks that other threads have spawned last.
std::exception_ptr Manager::end() {
    std::exception_ptr error;
    try {
        const nb::gil_scoped_release release;
        tasks_->wait_all();
    } catch (...) {
        error = std::current_exception();
    }
    {
        std::unique_ptr<TaskManager> ending = std::move(tasks_);
        const nb::gil_scoped_release release;
        ending.reset();
    }
    loans_.end_all();
    kept_until_closed_.clear();
    free_dropped_errors();
    return error;
}

void Manager::await_any(std::span<const HTask> tasks) {
    if (is_open_) call([&](TaskManager& manager) { detail::Foreign::await_any(manager, tasks, is_woken_); });
    is_woken_ = false;
}

void Manager::wake() {
    is_woken_ = true;
    if (is_open_) detail::Foreign::wake(*tasks_);
}

} // namespace ceria::python
