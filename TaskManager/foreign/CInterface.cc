// The calls of <ceria/ceria_c.h>. Each passes straight on to the C++ one.

#include <ceria/ceria_c.h>

#include "foreign/CArguments.h"
#include "foreign/CFunction.h"
#include "foreign/CStatus.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <memory>

struct ceria_manager : ceria::TaskManager {
    using TaskManager::TaskManager;
};

struct ceria_task : ceria::HTask {};

namespace ceria::c {

namespace {

Config config_of(const ceria_config& given) {
    Config config;
    if (given.cpu_workers != 0) config.cpu_workers = given.cpu_workers;
    if (given.devices != nullptr) config.devices = given.devices;
    if (given.device_memory != 0) config.device_memory = given.device_memory;
    if (given.trace != nullptr) config.trace = given.trace;
    return config;
}

Where where_of(const ceria_options& options) {
    switch (options.where) {
    case CERIA_CPU_ANY: return CPU_ANY;
    case CERIA_GPU_ANY: return GPU_ANY;
    case CERIA_IO_ANY: return IO_ANY;
    case CERIA_CPU: return cpu(options.worker);
    case CERIA_GPU: return gpu(options.worker);
    default: throw UsageError(fmt::format("{} is no ceria_where", options.where));
    }
}

/// A size that was negative in the program arrives as a huge one, and is refused as negative.
Extent extent_of(std::span<const std::size_t, 3> sizes, unsigned dimensions) {
    const auto size = [&](std::size_t d) { return static_cast<std::ptrdiff_t>(sizes[d]); };
    if (dimensions == 1) return {size(0)};
    return dimensions == 2 ? Extent{size(0), size(1)} : Extent{size(0), size(1), size(2)};
}

Extent extent_unless_zero(std::span<const std::size_t, 3> sizes, unsigned dimensions) {
    return (sizes[0] | sizes[1] | sizes[2]) == 0 ? Extent() : extent_of(sizes, dimensions);
}

void set_up(HTask& task, const ceria_options& options) {
    const unsigned dimensions = options.dimensions;
    if (dimensions > 3 || (dimensions == 0 && options.global[0] != 0))
        throw UsageError(fmt::format("an ND-range has one to three dimensions, but `dimensions` is {}", dimensions));
    if (options.name != nullptr) task.set_name(options.name);
    if (dimensions != 0) {
        task.NDrange(extent_of(options.global, dimensions), extent_unless_zero(options.local, dimensions),
                     extent_unless_zero(options.offset, dimensions));
    }
    if (options.where != CERIA_ANY) task.set_cpu(where_of(options));
    if (options.priority != 0) task.set_priority(options.priority);
    if (options.timeout != 0) task.set_timeout(std::chrono::duration<double>(options.timeout));
    for (const ceria_task* earlier : list_of(options.wait_for, options.wait_count, "wait_for"))
        task.wait_for(*required(earlier, "wait_for[i]"));
}

/// Gives the caller a new handle, or null if `make` throws.
template <class Handle, class Make>
ceria_status hand_out(Handle** handle, const char* name, const Make& make) {
    return status_of([&] {
        *required(handle, name) = nullptr;
        *handle = make().release();
    });
}

/// Has `copy` move the bytes while the host has a view of them.
template <class Copy>
ceria_status with_view(const ceria_buffer* buffer, std::size_t first, std::size_t count, const void* array, bool writes,
                       const Copy& copy) {
    return status_of([&] {
        const std::span<std::byte> bytes = required(buffer, "buffer")->bytes(first, count);
        if (count == 0) return;
        required(array, writes ? "from" : "to");
        const std::shared_ptr<void> view = detail::open_view(buffer->elements.handle, bytes, writes);
        copy(bytes);
    });
}

} // namespace

// C linkage makes these the functions of the header. In a namespace, g++ needs to be told again to export them.
extern "C" {

CERIA_API ceria_status ceria_manager_create(const ceria_config* config, ceria_manager** manager) {
    return hand_out(manager, "manager",
                    [&] { return std::make_unique<ceria_manager>(config == nullptr ? Config() : config_of(*config)); });
}

CERIA_API ceria_status ceria_manager_destroy(ceria_manager* manager) {
    if (manager == nullptr) return CERIA_OK;
    const ceria_status status = ceria_wait_all(manager);
    if (!detail::Foreign::is_in_task(*manager)) delete manager;
    return status;
}

CERIA_API ceria_status ceria_register_file(ceria_manager* manager, int64_t command, const char* file,
                                           const char* kernel, const char* options) {
    return status_of([&] {
        required(manager, "manager")
            ->gpu_register_task(command, required(file, "file"), required(kernel, "kernel"),
                                options == nullptr ? "" : options);
    });
}

CERIA_API ceria_status ceria_register_source(ceria_manager* manager, int64_t command, const char* text,
                                             const char* kernel, const char* options) {
    return status_of([&] {
        required(manager, "manager")
            ->gpu_register_source(command, required(text, "text"), required(kernel, "kernel"),
                                  options == nullptr ? "" : options);
    });
}

CERIA_API ceria_status ceria_register_function(ceria_manager* manager, int64_t command, ceria_function function,
                                               void* context, const ceria_parameter* parameters, size_t count) {
    return status_of([&] {
        detail::Foreign::register_function(
            *required(manager, "manager"), command,
            wrap_function(required(function, "function"), context, list_of(parameters, count, "parameters")));
    });
}

CERIA_API ceria_status ceria_spawn_at(const char* file, int line, ceria_manager* manager, int64_t command,
                                      const ceria_argument* arguments, size_t count, const ceria_options* options,
                                      ceria_task** task) {
    return status_of([&] {
        if (task != nullptr) *task = nullptr;
        TaskManager& owner = *required(manager, "manager");
        detail::Job job(command, required(file, "file"), line);
        // The handle comes first, since nothing may fail once the task is spawned.
        std::unique_ptr<ceria_task> handle = task == nullptr ? nullptr : std::make_unique<ceria_task>();
        const ArgumentList list(list_of(arguments, count, "arguments"));
        HTask made = detail::Foreign::create_task(owner, job, list.all());
        if (options != nullptr) set_up(made, *options);
        made.spawn();
        if (task == nullptr) return;
        handle->HTask::operator=(std::move(made));
        *task = handle.release();
    });
}

CERIA_API ceria_status ceria_wait(const ceria_task* task) {
    return status_of([&] { required(task, "task")->wait(); });
}

CERIA_API ceria_status ceria_done(const ceria_task* task, int* is_done) {
    return status_of([&] {
        int& answer = *required(is_done, "is_done");
        answer = required(task, "task")->done() ? 1 : 0;
    });
}

CERIA_API ceria_status ceria_cancel(const ceria_task* task) {
    return status_of([&] { required(task, "task")->cancel(); });
}

CERIA_API void ceria_task_release(ceria_task* task) {
    delete task;
}

CERIA_API ceria_status ceria_wait_all(ceria_manager* manager) {
    return status_of([&] { required(manager, "manager")->wait_all(); });
}

CERIA_API ceria_status ceria_buffer_allocate(ceria_manager* manager, ceria_type type, size_t count,
                                             ceria_buffer** buffer) {
    return hand_out(buffer, "buffer", [&] {
        const detail::Type& element = type_named(type);
        return std::make_unique<ceria_buffer>(
            ceria_buffer{detail::Foreign::allocate(*required(manager, "manager"), element, count), &element, count});
    });
}

CERIA_API ceria_status ceria_buffer_adopt(ceria_manager* manager, ceria_type type, void* data, size_t count,
                                          ceria_buffer** buffer) {
    return hand_out(buffer, "buffer", [&] {
        const detail::Type& element = type_named(type);
        if (count > PTRDIFF_MAX / element.size) refuse_count("data", count);
        const std::span bytes(static_cast<std::byte*>(data), count * element.size);
        return std::make_unique<ceria_buffer>(
            ceria_buffer{detail::Foreign::adopt(*required(manager, "manager"), bytes), &element, count});
    });
}

// An adopted array may itself be the other end of these copies.

CERIA_API ceria_status ceria_buffer_read(const ceria_buffer* buffer, size_t first, size_t count, void* to) {
    return with_view(buffer, first, count, to, false,
                     [&](std::span<std::byte> bytes) { std::memmove(to, bytes.data(), bytes.size()); });
}

CERIA_API ceria_status ceria_buffer_write(ceria_buffer* buffer, size_t first, size_t count, const void* from) {
    return with_view(buffer, first, count, from, true,
                     [&](std::span<std::byte> bytes) { std::memmove(bytes.data(), from, bytes.size()); });
}

CERIA_API void ceria_buffer_release(ceria_buffer* buffer) {
    delete buffer;
}

} // extern "C"

} // namespace ceria::c
