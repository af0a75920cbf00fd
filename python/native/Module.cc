// The module ceria._native. The package gives its manager and its Buffers their Python shape.

#include "DlPack.h"
#include "Modes.h"
#include "Tasks.h"

#include <ceria/Buffer.h>
#include <ceria/trace.h>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ceria::python {

namespace {

using detail::Foreign;

/// The host's hold on some of a Buffer.
struct View {
    std::shared_ptr<void> hold;
};

Config config_of(const nb::dict& settings) {
    Config config;
    const auto take = [&]<class T>(const char* name, T& setting) {
        if (settings.contains(name) && !nb::try_cast(settings[name], setting))
            throw UsageError(std::string(name) + " cannot be " + nb::repr(settings[name]).c_str());
    };
    take("cpu_workers", config.cpu_workers);
    take("devices", config.devices);
    take("device_memory", config.device_memory);
    take("cache_dir", config.cache_dir);
    take("kernel_path", config.kernel_path);
    take("pipeline", config.pipeline);
    take("fuse", config.fuse);
    take("zero_copy", config.zero_copy);
    take("check", config.check);
    take("trace", config.trace);
    return config;
}

/// In the order of `ceria.Counters`.
nb::tuple counters_of(const Counters& of) {
    return nb::make_tuple(of.tasks, of.lists, of.launches, of.copies, of.bytes_uploaded, of.bytes_downloaded,
                          of.bytes_copied, of.programs_built, of.cache_hits, of.evictions);
}

nb::tuple stats_of(Manager& manager) {
    const Stats stats = manager.call(std::mem_fn(&TaskManager::stats));
    nb::list workers;
    for (const WorkerStats& worker : stats.workers) {
        const nb::tuple rest = nb::make_tuple(worker.name, worker.in_flight, worker.memory_in_use, worker.memory_held);
        workers.append(
            nb::make_tuple(counters_of(worker), static_cast<int>(worker.where.kind), worker.where.index, rest));
    }
    return nb::make_tuple(counters_of(stats), stats.failures, stats.unfinished, workers);
}

nb::list devices_of(Manager& manager) {
    nb::list all;
    for (const DeviceInfo& device : manager.call(std::mem_fn(&TaskManager::devices))) {
        const char* const kind = std::array{"gpu", "cpu", "other"}.at(static_cast<std::size_t>(device.kind));
        all.append(
            nb::make_tuple(device.name, device.platform, kind, device.memory, device.backend, device.host_memory));
    }
    return all;
}

void bind_manager(nb::class_<Manager>& bound) {
    using Text = const std::string&;
    bound.def("__init__", [](Manager* self, const nb::dict& settings) { new (self) Manager(config_of(settings)); })
        .def("register_file",
             [](Manager& self, std::int64_t id, const std::filesystem::path& file, Text name, Text options) {
                 self.call([&](TaskManager& manager) { manager.gpu_register_task(id, file, name, options); });
             })
        .def("register_source",
             [](Manager& self, std::int64_t id, Text source, Text name, Text options) {
                 self.call([&](TaskManager& manager) { manager.gpu_register_source(id, source, name, options); });
             })
        .def("register_function",
             [](Manager& self, std::int64_t id) { Foreign::register_brought_function(*Manager::Use(self), id); })
        .def("wait_all", &Manager::wait_all)
        .def("cancel_all", &Manager::cancel_all)
        .def("close", &Manager::close)
        .def("is_open", &Manager::is_open)
        .def("is_in_task", &Manager::is_in_task)
        .def("await_any",
             [](Manager& self, const nb::list& tasks) {
                 std::vector<HTask> handles;
                 for (const nb::handle task : tasks) handles.push_back(nb::cast<const Task&>(task).handle);
                 self.await_any(handles);
             })
        .def("wake", &Manager::wake)
        .def("failures",
             [](Manager& self) { return failures_to_python(self.call(std::mem_fn(&TaskManager::failures))); })
        .def("warm_up", [](Manager& self) { self.call(std::mem_fn(&TaskManager::warm_up)); })
        .def("trim", [](Manager& self) { self.call(std::mem_fn(&TaskManager::trim)); })
        .def("stats", stats_of)
        .def("devices", devices_of);
}

void bind_buffers(nb::module_& module, nb::class_<Manager>& bound) {
    using Storage = detail::UntypedBuffer;
    const nb::class_<View> view(module, "View");
    nb::class_<Storage>(module, "Storage").def_prop_ro("address", [](const Storage& self) {
        return reinterpret_cast<std::uintptr_t>(self.data);
    });

    bound
        .def("allocate",
             [](Manager& self, nb::handle like, std::size_t count) {
                 const detail::Type& type = *range_of_array(like).elements.type;
                 return self.call([&](TaskManager& manager) { return Foreign::allocate(manager, type, count); });
             })
        .def("view",
             [](Manager& self, const Storage& storage, const Range& range, bool writes) {
                 const detail::Bytes bytes = bytes_of(range, writes ? "write" : "read");
                 View made;
                 self.wait([&] { made.hold = detail::open_view(storage.handle, bytes, writes); });
                 return made;
             })
        .def("prefetch",
             [](Manager& self, const Range& range, nb::handle given) {
                 const Where where = where_of(given);
                 self.call([&](TaskManager&) {
                     detail::prefetch(range.elements.buffer, bytes_of(range, "prefetch"), where);
                 });
             })
        .def("write_through", [](Manager& self, const Range& range, const nb::tuple& given) {
            std::vector<Where> places;
            for (const nb::handle place : given) places.push_back(where_of(place));
            self.call([&](TaskManager&) {
                detail::write_through(range.elements.buffer, bytes_of(range, "write_through"), places);
            });
        });
}

} // namespace

} // namespace ceria::python

NB_MODULE(_native, module) { // NOLINT(performance-unnecessary-value-param)
    using namespace ceria::python;
    // An interpreter need not free what is still in use when it exits, and nanobind would list all that.
    nb::set_leak_warnings(false);
    translate_errors();
    nb::class_<Manager> manager(module, "Manager");
    bind_modes(module);
    bind_manager(manager);
    bind_buffers(module, manager);
    bind_dlpack(module, manager);
    bind_tasks(module);
    bind_command(module);
    module.def("trace_event", [](const std::string& name) { ceria::trace_event(name); });
}
