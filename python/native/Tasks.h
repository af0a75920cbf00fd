#pragma once

#include "Manager.h"

#include <ceria/Where.h>

#include <memory>

namespace ceria::python {

/// A counted reference to a Manager's Python object.
class ManagerHandle {
public:
    explicit ManagerHandle(nb::handle object) : object_(nb::borrow(object)), manager_(nb::cast<Manager*>(object)) {}

    Manager* operator->() const { return manager_; }
    Manager& operator*() const { return *manager_; }
    [[nodiscard]] nb::handle object() const { return object_; }

private:
    nb::object object_;
    Manager* manager_;
};

struct Task {
    ManagerHandle manager;
    HTask handle;
};

class Group {
public:
    Group(nb::handle manager, std::size_t max_in_flight);
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    /// Waits. An error that nobody has seen goes to `sys.unraisablehook`.
    ~Group();

    const ManagerHandle manager;
    std::unique_ptr<TaskGroup> tasks;
};

/// Throws `ArgumentError` unless it is a `ceria.Where`.
Where where_of(nb::handle where);

/// Adds tasks, groups and recordings.
void bind_tasks(nb::module_& module);

/// Adds `Command`, which spawns tasks.
void bind_command(nb::module_& module);

/// A list of tuples with the fields of `ceria.TaskFailure`.
nb::list failures_to_python(const std::vector<TaskFailure>& failures);

} // namespace ceria::python
