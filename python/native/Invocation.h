#pragma once

#include "Manager.h"
#include "Site.h"

namespace ceria::python {

/// A task's CPU function that calls a Python one. It owns nothing: the task's loan keeps `call` alive.
struct Invocation {
    Manager* manager;
    PyObject* call; ///< A tuple of the function, the task's arguments and its name.
    Site site;
    bool is_small; ///< Its arrays are so small that NumPy would gain nothing by running beside another such task.

    void operator()(detail::Call& task) const;
};

} // namespace ceria::python
