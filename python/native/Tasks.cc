#include "Tasks.h"

#include "Modes.h"

#include <ceria/Error.h>

#include <fmt/core.h>

namespace ceria::python {

namespace {

/// `kept` is the list of what its tasks name.
struct Replayer {
    ManagerHandle manager;
    Recording recording;

    template <class Spawn>
    [[nodiscard]] Task replay(nb::handle kept, const Spawn& spawn) const {
        const Manager::Use use(*manager);
        try {
            return {manager, manager->lend(kept, spawn)};
        } catch (...) {
            manager->keep_until_closed(kept);
            throw;
        }
    }
};

void record(Replayer* self, nb::handle object, nb::handle function, const nb::list& kept) {
    const ManagerHandle manager(object);
    const Manager::Use use(*manager, kept);
    new (self) Replayer{manager, (*use).record([&] { function(); })};
}

void bind_recording(nb::module_& module) {
    nb::class_<Replayer>(module, "Replayer")
        .def("__init__", record)
        .def("__len__", [](const Replayer& self) { return self.recording.size(); })
        .def("spawn", [](const Replayer& self,
                         nb::handle kept) { return self.replay(kept, [&] { return self.recording.spawn(); }); })
        .def("spawn_while", [](const Replayer& self, nb::handle kept, const Argument& flag, std::uint64_t most) {
            if (flag.range.is_on_card)
                throw ArgumentError("a loop's flag cannot be an array on a card: give it a Buffer from adopt()");
            return self.replay(kept, [&] { return self.recording.spawn_while(flag.view(), most); });
        });
}

} // namespace

Group::Group(nb::handle manager, std::size_t max_in_flight)
    : manager(manager), tasks(std::make_unique<TaskGroup>(*Manager::Use(*this->manager), max_in_flight)) {}

Group::~Group() {
    const nb::error_scope pending;
    try {
        manager->wait([&] {
            detail::Foreign::set_wait_poll(nullptr);
            // Not `reset`, which may not throw.
            delete tasks.release();
        });
    } catch (...) {
        report_unraisable(std::current_exception(), "a ceria.TaskGroup that nobody waited for");
    }
}

Where where_of(nb::handle where) {
    std::uint8_t kind = 0;
    std::int32_t index = 0;
    PyObject* const pair = where.ptr();
    if (PyTuple_Check(pair) && PyTuple_GET_SIZE(pair) == 2 &&
        nb::try_cast(nb::handle(PyTuple_GET_ITEM(pair, 0)), kind) &&
        nb::try_cast(nb::handle(PyTuple_GET_ITEM(pair, 1)), index) && kind <= static_cast<int>(Where::Kind::host))
        return {static_cast<Where::Kind>(kind), index};
    throw ArgumentError(fmt::format("{} is no place such as ceria.GPU_ANY or ceria.cpu(0)", nb::repr(where).c_str()));
}

nb::list failures_to_python(const std::vector<TaskFailure>& failures) {
    nb::list all;
    for (const TaskFailure& failure : failures)
        all.append(nb::make_tuple(failure.task.c_str(), to_python(failure.error)));
    return all;
}

void bind_tasks(nb::module_& module) {
    nb::class_<Task>(module, "Task", nb::is_final(), nb::pooled())
        .def("wait", [](const Task& self) { self.manager->wait([&] { self.handle.wait(); }); })
        .def("done", [](const Task& self) { return self.handle.done(); })
        .def("cancel", [](const Task& self) { self.handle.cancel(); })
        .def("_has_ended", [](const Task& self) { return detail::Foreign::has_ended(self.handle); })
        .def("__await__", [](nb::pointer_and_handle<Task> self) {
            return nb::module_::import_("ceria._awaiting")
                .attr("wait")(self.p->manager.object(), self.h)
                .attr("__await__")();
        });

    nb::class_<Group>(module, "Group")
        .def(nb::init<nb::handle, std::size_t>())
        .def("wait", [](Group& self) { self.manager->wait([&] { self.tasks->wait(); }); })
        .def("cancel", [](Group& self) { self.tasks->cancel(); })
        .def("_failures", [](Group& self) { return failures_to_python(self.tasks->failures()); });

    bind_recording(module);
}

} // namespace ceria::python
