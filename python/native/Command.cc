// Turns a call of `spawn` into a task.

#include "Invocation.h"
#include "Modes.h"
#include "Site.h"
#include "Tasks.h"
#include "Text.h"

#include <ceria/Error.h>

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace ceria::python {

namespace {

/// What its tasks run. The Python class that derives from it has the function, where the garbage collector sees it.
struct Command {
    ManagerHandle manager;
    std::optional<std::int64_t> kernel; ///< The library's command id.
    bool has_function;                  ///< With neither, it makes copies.
};

/// The keywords of `spawn`.
struct Options {
    nb::handle ndrange, local, offset, where, priority, wait_for, group, name, timeout;
};

/// A call's arguments, as a task takes them.
class Arguments {
public:
    Arguments(const nb::args& given, bool is_for_kernel) : numbers_(given.size(), boost::container::default_init) {
        for (const nb::handle object : given) {
            if (const Argument* const argument = as_argument(object)) {
                views_.push_back(argument->view());
                continue;
            }
            try {
                views_.push_back(value(object, is_for_kernel));
            } catch (const ArgumentError& error) {
                throw ArgumentError(fmt::format("argument {}: {}", views_.size() + 1, error.what()));
            }
        }
    }

    [[nodiscard]] std::span<const detail::Argument> all() const { return {views_.data(), views_.size()}; }
    /// Whether NumPy would go through them all in some tens of microseconds.
    [[nodiscard]] bool are_small() const {
        std::size_t bytes = 0;
        for (const detail::Argument& view : views_) bytes += view.count * view.type->size;
        return bytes < 128 * 1024;
    }

private:
    /// A Python function gets the object itself, and the library only a number in its place.
    detail::Argument value(nb::handle object, bool is_for_kernel) {
        const bool is_plain_number = PyFloat_CheckExact(object.ptr()) || PyLong_CheckExact(object.ptr());
        if (!is_plain_number && (is_array(object) || nb::isinstance<Range>(object)))
            throw ArgumentError("an array or a Buffer needs a mode: wrap it in in_(), inout() or overwrite()");
        return value_of(is_for_kernel ? object : Py_False, numbers_[views_.size()]);
    }

    boost::container::small_vector<detail::Argument, 16> views_;
    boost::container::small_vector<Number, 16> numbers_;
};

template <class T>
T keyword_as(nb::handle given, const char* keyword, const char* wanted) {
    T value{};
    if (nb::try_cast(given, value)) return value;
    throw ArgumentError(fmt::format("{} takes {}, not {}", keyword, wanted, nb::repr(given).c_str()));
}

Extent extent_of(nb::handle given, const char* keyword) {
    if (given.is_none()) return {};
    const auto size = [&](nb::handle one) { return keyword_as<std::int64_t>(one, keyword, "one to three integers"); };
    switch (PyTuple_Check(given.ptr()) || PyList_Check(given.ptr()) ? nb::len(given) : 0) {
    case 1: return {size(given[0])};
    case 2: return {size(given[0]), size(given[1])};
    case 3: return {size(given[0]), size(given[1]), size(given[2])};
    default: return {size(given)};
    }
}

void follow(HTask& task, nb::handle earlier) {
    if (!nb::isinstance<Task>(earlier))
        throw ArgumentError(fmt::format("wait_for takes a task or several, not {}", nb::repr(earlier).c_str()));
    task.wait_for(nb::inst_ptr<Task>(earlier)->handle);
}

void set_up(HTask& task, const Options& options) {
    if (!options.name.is_none()) task.set_name(text_of(keyword_as<nb::str>(options.name, "name", "a string")));
    if (!options.ndrange.is_none() || !options.local.is_none() || !options.offset.is_none()) {
        task.NDrange(extent_of(options.ndrange, "ndrange"), extent_of(options.local, "local"),
                     extent_of(options.offset, "offset"));
    }
    if (!options.priority.is_none()) task.set_priority(keyword_as<int>(options.priority, "priority", "an integer"));
    if (!options.timeout.is_none())
        task.set_timeout(std::chrono::duration<double>(keyword_as<double>(options.timeout, "timeout", "seconds")));
    if (options.wait_for.is_none()) return;
    if (nb::isinstance<Task>(options.wait_for) || !nb::isinstance<nb::iterable>(options.wait_for))
        return follow(task, options.wait_for);
    for (const nb::handle earlier : options.wait_for) follow(task, earlier);
}

TaskGroup& group_of(nb::handle given, const Manager& manager) {
    const Group& group = *keyword_as<const Group*>(given, "group", "a TaskGroup");
    if (&*group.manager != &manager) throw UsageError("the group belongs to another manager");
    return *group.tasks;
}

/// `TaskManager.copy` gives a source, a target, and perhaps a count.
template <class Owner>
HTask create_copy(Owner& owner, const nb::args& given, std::span<const detail::Argument> arguments, const Site& site) {
    if (as_argument(given[0])->range.is_fortran != as_argument(given[1])->range.is_fortran)
        throw ArgumentError(
            "a copy takes the elements as they are stored, so both ends need C order, or both Fortran's");
    return detail::Foreign::create_copy(owner, arguments[0], arguments[1],
                                        arguments.size() > 2 ? &arguments[2] : nullptr, site.file, site.line);
}

/// What a kernel's task keeps alive. Keeping the `Argument`s themselves would make a spawn a fifth slower.
nb::object arrays_among(const nb::args& given) {
    nb::object arrays = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(given.size())));
    if (!arrays.is_valid()) throw nb::python_error();
    Py_ssize_t next = 0;
    for (const nb::handle object : given) {
        const Argument* const argument = as_argument(object);
        PyTuple_SET_ITEM(arrays.ptr(), next++, Py_NewRef(argument == nullptr ? Py_None : argument->range.array.ptr()));
    }
    // It is in no cycle, so the garbage collector need not visit it.
    PyObject_GC_UnTrack(arrays.ptr());
    return arrays;
}

bool is_on_card(nb::handle object) {
    const Argument* const argument = as_argument(object);
    return argument != nullptr && argument->range.is_on_card;
}

/// The same arguments, with Buffers in the places of other libraries' arrays on a card.
nb::args with_arrays_adopted(nb::handle command, const nb::args& given) {
    nb::list arrays;
    for (const nb::handle object : given) {
        if (is_on_card(object)) arrays.append(as_argument(object)->range.array);
    }
    const nb::object buffers = command.attr("_owner").attr("_adoptions").attr("borrow")(arrays);
    nb::list all;
    for (std::size_t next = 0; const nb::handle object : given)
        all.append(is_on_card(object) ? nb::cast(moved_to(*as_argument(object), buffers[next++])) : nb::borrow(object));
    return nb::borrow<nb::args>(nb::tuple(all));
}

Task spawn(const Command& command, nb::handle self, const nb::args& given, const Options& options) {
    Manager& manager = *command.manager;
    const Manager::Use use(manager);
    const Site site = callers_site();
    const Arguments arguments(given, command.kernel.has_value());
    const Where where = options.where.is_none() ? ANY : where_of(options.where);

    // The library chooses between a kernel and a function only within a command. A task that is set to a host worker
    // needs no choice, and as a plain callable it can be part of a replay's bundle.
    const bool may_call = command.has_function && (!command.kernel || where.kind != Where::Kind::gpu);
    const bool is_callable = may_call && (!command.kernel || where.kind != Where::Kind::any);
    nb::object kept = may_call ? nb::object() : arrays_among(given);
    detail::Function function;
    if (may_call) {
        kept = nb::make_tuple(self.attr("_function"), given,
                              options.name.is_none() ? nb::object(self.attr("name")) : nb::borrow(options.name));
        function = {Invocation{&manager, kept.ptr(), site, arguments.are_small()}, detail::CallShape{}};
    }
    detail::Job job(command.kernel.value_or(0), site.file, site.line);
    if (is_callable) std::swap(job.function, function);

    const auto create = [&](auto& owner) {
        return command.kernel || command.has_function ? detail::Foreign::create_task(owner, job, arguments.all())
                                                      : create_copy(owner, given, arguments.all(), site);
    };
    HTask task = options.group.is_none() ? create(*use) : create(group_of(options.group, manager));
    if (function) detail::Foreign::bring_function(task, std::move(function));
    if (is_callable) task.set_name(text_of(self.attr("name")));
    task.set_cpu(where);
    set_up(task, options);
    return {command.manager, manager.lend(kept, [&] { return std::move(task.spawn()); })};
}

} // namespace

void bind_command(nb::module_& module) {
    using namespace nb::literals;
    using Given = nb::handle;
    const auto make = [](Command* self, Given manager, Given kernel, bool has_function) {
        new (self)
            Command{ManagerHandle(manager),
                    kernel.is_none() ? std::nullopt : std::optional(nb::cast<std::int64_t>(kernel)), has_function};
    };
    const auto spawn_with = [](nb::pointer_and_handle<Command> self, const nb::args& arguments, Given ndrange,
                               Given local, Given offset, Given where, Given priority, Given wait_for, Given group,
                               Given name, Given timeout) {
        const Options options{ndrange, local, offset, where, priority, wait_for, group, name, timeout};
        if (std::any_of(arguments.begin(), arguments.end(), is_on_card)) [[unlikely]]
            return spawn(*self.p, self.h, with_arrays_adopted(self.h, arguments), options);
        return spawn(*self.p, self.h, arguments, options);
    };
    nb::class_<Command>(module, "Command")
        .def("__init__", make, "manager"_a, "kernel"_a.none(), "has_function"_a)
        .def("spawn", spawn_with, "arguments"_a, "ndrange"_a = nb::none(), "local"_a = nb::none(),
             "offset"_a = nb::none(), "where"_a = nb::none(), "priority"_a = nb::none(), "wait_for"_a = nb::none(),
             "group"_a = nb::none(), "name"_a = nb::none(), "timeout"_a = nb::none());
}

} // namespace ceria::python
