#pragma once

#include <ceria/Argument.h>
#include <ceria/Config.h>
#include <ceria/DeviceInfo.h>
#include <ceria/Error.h>
#include <ceria/HTask.h>
#include <ceria/Stats.h>
#include <ceria/detail/Function.h>
#include <ceria/detail/Job.h>

#include <array>
#include <filesystem>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace ceria {

namespace detail {
class Backend;
class Runtime;
struct KernelSource;
} // namespace detail

/// Owns the workers and runs tasks as if one at a time, in the order of their `spawn`. Any thread may call it.
class TaskManager {
public:
    /// Starts the CPU workers. Devices are opened when a task first needs one.
    explicit TaskManager(const Config& config = {});
    /// Takes its devices from `backend` and not from OpenCL.
    TaskManager(const Config& config, std::unique_ptr<detail::Backend> backend);
    TaskManager(const TaskManager&) = delete;
    TaskManager& operator=(const TaskManager&) = delete;
    /// Waits for every task. An error that nobody has seen ends the process with its message, unless an exception is
    /// already unwinding.
    ~TaskManager();

    /// Registers a command's CPU function, which several workers may call at once.
    ///
    /// It takes the task's arguments in order: values, `std::span`s, or references for single objects. Before them it
    /// may take a `SchedTask&`, and then need take no others, or a `Block`. Throws `UsageError` if the command has
    /// one.
    template <class F>
    void register_task(detail::CommandId command, F&& function) {
        register_function(command, detail::cpu_function(std::forward<F>(function)));
    }

    /// Registers a command's kernel. The file and its includes are read now, and built when a task first needs them.
    ///
    /// A relative `file` is looked for in `Config::kernel_path`, the working directory and the program's directory.
    /// Throws `BuildError` if it cannot be read, and `UsageError` if the command has a kernel.
    void gpu_register_task(detail::CommandId command, const std::filesystem::path& file, std::string_view function,
                           std::string_view options = {});

    /// As `gpu_register_task`, from OpenCL C text.
    void gpu_register_source(detail::CommandId command, std::string_view text, std::string_view function,
                             std::string_view options = {});

    /// Makes a task of a command or a callable. Arguments stand in the function's or kernel's order: values, which
    /// are copied now, and `in`, `inout`, `overwrite` or `local`. Nothing runs until `spawn`.
    template <class... Arguments>
    [[nodiscard]] HTask create_task(detail::Job job, const Arguments&... arguments) {
        return create(job, std::array<detail::Argument, sizeof...(Arguments)>{detail::to_argument(arguments)...});
    }

    /// Waits for every task spawned so far, and for what their posts spawn. Then throws the first cause among the
    /// errors, of tasks outside groups, that nobody has seen. Inside a task it is a `UsageError`: use a `TaskGroup`.
    void wait_all();

    /// The tasks outside groups that the latest `wait_all` found failed or skipped, in spawn order.
    [[nodiscard]] std::vector<TaskFailure> failures() const;

    /// Memory that the first device copies with no staging, for `std::pmr` containers. It is slow to allocate and
    /// must be freed before the manager goes. With no device, or one that works in place, it is ordinary memory.
    [[nodiscard]] std::pmr::memory_resource* pinned_memory();

    /// Opens the devices and builds every registered kernel now, so that no task waits for that. Throws the first
    /// `BuildError` or `DeviceError`.
    void warm_up();

    /// The devices in use: `gpu(i)` is the one at index `i`. The first call may take as long as loading the drivers.
    [[nodiscard]] std::vector<DeviceInfo> devices() const;

    [[nodiscard]] Stats stats() const;

private:
    friend class TaskGroup;

    void register_function(detail::CommandId command, detail::Function function);
    void register_kernel(detail::CommandId command, detail::KernelSource source, std::string_view function);
    HTask create(detail::Job& job, std::span<const detail::Argument> arguments);

    std::shared_ptr<detail::Runtime> runtime_;
    int exceptions_at_start_;
};

} // namespace ceria
