#pragma once

#include <ceria/HTask.h>

#include <nanobind/nanobind.h>

#include <cstddef>
#include <list>

namespace ceria::python {

namespace nb = nanobind;

/// Keeps alive the Python objects that a manager's tasks name, until each task has let go of them. Under the GIL.
///
/// Freeing an object may run any Python code, which may spawn. So loans leave the list before they are destroyed.
class Loans {
public:
    struct Loan {
        nb::object kept;
        HTask task;
    };
    using List = std::list<Loan>;

    /// Takes over a loan that was allocated before its task was spawned, so that this cannot fail.
    void add(List& loan) { loans_.splice(loans_.end(), loan); }

    /// Ends the oldest loans that are due, and looks at all once their number has doubled.
    void end_some();
    /// The same after a wait. It looks at all if they are few.
    void end_after_wait() { loans_.size() <= few ? end_all_due() : end_some(); }
    void end_all_due();
    /// For a manager that has ended.
    void end_all() { const List ended = std::exchange(loans_, {}); }

    void cancel_tasks() const;

private:
    static constexpr std::size_t few = 16;

    List loans_;
    std::size_t next_full_look_ = few;
};

} // namespace ceria::python
