#pragma once

#include <ceria/Arguments.h>
#include <ceria/Buffer.h>
#include <ceria/Config.h>
#include <ceria/DeviceInfo.h>
#include <ceria/Error.h>
#include <ceria/HTask.h>
#include <ceria/Recording.h>
#include <ceria/Stats.h>
#include <ceria/Tag.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Function.h>
#include <ceria/detail/Job.h>
#include <ceria/detail/Native.h>
#include <ceria/detail/Refusal.h>

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace ceria {

namespace detail {
class Backend;
class Runtime;
struct KernelSource;
} // namespace detail

/// For `TaskManager::gpu_register_native`.
struct NativeOptions {
    /// Whether independent calls may get different queues of a GPU, and so run side by side.
    bool concurrent = false;
    /// Whether a recording may capture what a CUDA function enqueues, and run that again in place of calling it. The
    /// function must enqueue the same work whenever its arguments are the same.
    bool capturable = false;
};

/// Owns the workers and runs tasks as if one at a time, in the order of their `spawn`. Any thread may call it.
class CERIA_API TaskManager {
public:
    /// Starts the CPU workers. Devices are opened when a task first needs one.
    explicit TaskManager(const Config& config = {});
    /// For Ceria's own tests: takes its devices from `backend` and not from the drivers.
    TaskManager(const Config& config, std::unique_ptr<detail::Backend> backend);
    TaskManager(const TaskManager&) = delete;
    TaskManager& operator=(const TaskManager&) = delete;
    /// Waits for every task. An error that nobody has seen ends the process with its message, unless an exception is
    /// already unwinding.
    ~TaskManager(); // NOLINT(bugprone-exception-escape): its allocations persist

    /// Registers a command's CPU function, which several workers may call at once.
    ///
    /// It takes the task's arguments in order: values, `std::span`s, `Tile`s, or references for single objects. Before
    /// them it may take a `SchedTask&`, and then need take no others, or a `Block`. Throws `UsageError` if the command
    /// has one.
    template <class F>
    void register_task(detail::CommandId command, F&& function) {
        register_function(command, detail::cpu_function(std::forward<F>(function)));
    }

    /// Registers a command's kernel. The file and its includes are read now, and built when a task first needs them.
    ///
    /// A relative `file` is looked for in `Config::kernel_path`, the working directory and the program's directory.
    /// A `.cu` or `.ptx` file is for CUDA, and any other is OpenCL C. A command may have one kernel for each. Throws
    /// `BuildError` if the file cannot be read, and `UsageError` if the command has a kernel or native function for
    /// that back end.
    void gpu_register_task(detail::CommandId command, const std::filesystem::path& file, std::string_view function,
                           std::string_view options = {});

    /// As `gpu_register_task`, from text, which is CUDA C++ if its kernels are `__global__`.
    void gpu_register_source(detail::CommandId command, std::string_view text, std::string_view function,
                             std::string_view options = {});

    /// Registers a function that enqueues a command's work itself, in place of a kernel, as a rule through a library.
    ///
    /// It takes a back end's queue, then the task's arguments as values and that back end's ranges: see
    /// <ceria/opencl.h> and <ceria/cuda.h>. It runs on the device's own thread, and may neither spawn nor wait. What it
    /// throws is its task's error. Throws `UsageError` if the command has a kernel or native function for that back
    /// end.
    template <class F>
    void gpu_register_native(detail::CommandId command, F&& function, NativeOptions options = {}) {
        register_native(command, detail::native_function(std::forward<F>(function)), options);
    }

    /// Makes a task of `job`, which is a command or a callable. Arguments stand in the function's or kernel's order:
    /// values, which are copied now, and `in`, `inout`, `overwrite`, `commute`, `reduce`, `local` or `scratch`. Nothing
    /// runs until `spawn`.
    template <class... Given>
    [[nodiscard]] HTask create_task(detail::Job job, const Given&... arguments) {
        return create(job, std::array<detail::Argument, sizeof...(Given)>{detail::to_argument(arguments)...});
    }
    /// The same, with a list of arguments that was made at run time.
    [[nodiscard]] HTask create_task(detail::Job job, const Arguments& arguments);

    /// Makes a task that copies one range to another with as many elements of the same type, by the shortest way.
    /// Either may be a Buffer, a tile or a box, whose elements count row by row. Throws `ArgumentError` if the sizes
    /// differ.
    template <class From, class To>
    [[nodiscard]] HTask create_copy(From&& from, To&& to, const char* file = __builtin_FILE(),
                                    int line = __builtin_LINE()) {
        const auto [source, target] = detail::ends_of_copy(std::forward<From>(from), std::forward<To>(to));
        return create_copy_of(source, target, nullptr, file, line);
    }
    /// The same, but it copies only the first `count` elements, and leaves the rest of `to` as it is. `count` is
    /// `in(x)` of one integer, which an earlier task may compute. If that is more than the ranges have, the task fails
    /// with `ArgumentError`.
    template <class From, class To>
    [[nodiscard]] HTask create_copy(From&& from, To&& to, const detail::Argument& count,
                                    const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        const auto [source, target] = detail::ends_of_copy(std::forward<From>(from), std::forward<To>(to));
        return create_copy_of(source, target, &count, file, line);
    }

    /// Makes a task that does nothing. It is there to wait for tasks or tags, to carry a tag and to run a post.
    [[nodiscard]] HTask create_sync_task(const char* file = __builtin_FILE(), int line = __builtin_LINE());

    /// Calls `function`, and keeps the tasks that it spawns on this thread in place of running them.
    ///
    /// Their handles serve only for `wait_for` among themselves. Inside `function`, a wait for tasks or a view is a
    /// `UsageError`, since nothing has run. If `function` throws, nothing is kept.
    [[nodiscard]] Recording record(const std::function<void()>& function);

    /// Makes the tag name no task, and frees what it held. Throws `UsageError` if it names none already.
    void release_tag(Tag tag);

    /// A Buffer of `count` elements whose bytes are all zero. It takes host memory only where the host needs the
    /// elements. Throws `OutOfMemory` for a size that the process cannot address.
    template <class T>
    [[nodiscard]] Buffer<T> allocate(std::size_t count) {
        detail::check_buffer_element<T>();
        void* data = nullptr;
        auto handle = allocate_bytes(count, detail::type_of<T>, data);
        return detail::Insider::make<Buffer<T>>(std::move(handle), static_cast<T*>(data), count);
    }

    /// A Buffer of a vector that is moved in, or of the program's own range or object.
    ///
    /// The program's own must outlive the handles. It is written back like lent memory, but keeps its device copies, so
    /// the program changes it only through `write()`, and tasks name it only through the Buffer. Dropping the last
    /// handle waits for its tasks, except in a post or a callable, so those should not own one. Throws `UsageError` if
    /// an unfinished task or another Buffer has those bytes.
    template <class R>
    [[nodiscard]] auto adopt(R&& range) {
        using Plain = std::remove_cvref_t<R>;
        if constexpr (detail::is_handle<Plain>) {
            static_assert(detail::always_false<R>, "A tile or a Buffer cannot be adopted.");
            return Buffer<detail::Refused>();
        } else if constexpr (detail::Lasting<R> || std::is_pointer_v<Plain>) {
            return adopt_range(detail::range_of(range), nullptr);
        } else if constexpr (!detail::Contiguous<R>) {
            static_assert(detail::always_false<R>, "Only a contiguous container can be moved into a Buffer.");
            return Buffer<detail::Refused>();
        } else {
            const auto owner = std::make_shared<Plain>(std::forward<R>(range));
            try {
                return adopt_range(detail::range_of(*owner), owner);
            } catch (...) {
                // A task may be using the elements, which is one reason to refuse them.
                if constexpr (std::is_move_assignable_v<std::remove_reference_t<R>>)
                    range = std::move(*owner); // NOLINT(bugprone-use-after-move)
                throw;
            }
        }
    }
    /// As `adopt(range)`, for `count` elements of the program's own.
    template <class T>
    [[nodiscard]] auto adopt(T* data, std::size_t count) {
        return adopt_range(detail::range_of(data, count), nullptr);
    }

    /// Waits for the tasks spawned so far, then calls `function` once on the thread of each worker in `where`, side by
    /// side, and returns when all have. It throws the first error of those calls.
    ///
    /// `function` takes nothing, the worker as a `Where`, or a back end's queue, which limits it to those devices.
    /// Inside a task, and for `IO_ANY`, whose threads come and go, it is a `UsageError`.
    template <class F>
    void on_each_worker(Where where, F&& function) {
        if constexpr (std::is_invocable_v<F&>) {
            visit_workers(where, {}, [&](Where, const void*) { function(); });
        } else if constexpr (std::is_invocable_v<F&, Where>) {
            visit_workers(where, {}, [&](Where worker, const void*) { function(worker); });
        } else if constexpr (!detail::is_queue_alone<decltype(detail::native_shape<std::decay_t<F>>())>) {
            static_assert(detail::always_false<F>,
                          "The function of on_each_worker takes nothing, a Where, or a back end's queue.");
        } else {
            const auto native = detail::native_function(std::forward<F>(function));
            visit_workers(where, native->backend, [&](Where, const void* queue) { native->call(queue, {}); });
        }
    }

    /// Waits for every task spawned so far, and for what their posts spawn. Then throws the first cause among the
    /// errors, of tasks outside groups, that nobody has seen. Inside a task it is a `UsageError`: use a `TaskGroup`.
    void wait_all();

    /// The tasks outside groups that the latest `wait_all` found failed or skipped, in spawn order.
    [[nodiscard]] std::vector<TaskFailure> failures() const;

    /// Memory that the first device copies with no staging, for `std::pmr` containers. It is slow to allocate and
    /// must be freed before the manager goes. With no device, or one that works in place, it is ordinary memory.
    [[nodiscard]] std::pmr::memory_resource* pinned_memory();

    /// Opens the devices and builds every registered kernel now, and their merged form, so that no task waits for that.
    /// Throws the first `BuildError` or `DeviceError`.
    void warm_up();

    /// The devices in use: `gpu(i)` is the one at index `i`. The first call may take as long as loading the drivers.
    [[nodiscard]] std::vector<DeviceInfo> devices() const;

    /// Gives back the device and pinned memory that holds nothing. A manager does so by itself once it has been idle
    /// for a while.
    void trim();

    /// The counters so far. It does not wait for tasks.
    [[nodiscard]] Stats stats() const;

private:
    friend class TaskGroup;
    friend detail::Foreign;
    friend detail::Insider;
    friend detail::Outside;

    void register_function(detail::CommandId command, detail::Function function);
    void register_kernel(detail::CommandId command, detail::KernelSource source, std::string_view function);
    void register_native(detail::CommandId command, std::unique_ptr<detail::NativeFunction> function,
                         NativeOptions options);
    HTask create(detail::Job& job, std::span<const detail::Argument> arguments);
    HTask create_copy_of(const detail::Argument& from, const detail::Argument& to, const detail::Argument* count,
                         const char* file, int line);
    void visit_workers(Where where, std::string_view backend, const std::function<void(Where, const void*)>& visit);
    std::shared_ptr<detail::BufferState> allocate_bytes(std::size_t count, const detail::Type& type, void*& data);
    std::shared_ptr<detail::BufferState> adopt_bytes(detail::Bytes bytes, std::shared_ptr<void> owner, bool is_const);

    template <class T>
    auto adopt_range(const detail::Range<T>& range, const std::shared_ptr<void>& owner) {
        detail::check_buffer_element<T>();
        return detail::Insider::make<Buffer<T>>(
            adopt_bytes(std::as_bytes(std::span(range.data, range.count)), owner, std::is_const_v<T>), range.data,
            range.count);
    }

    std::shared_ptr<detail::Runtime> runtime_;
    int exceptions_at_start_;
};

} // namespace ceria
