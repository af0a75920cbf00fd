// StarPU, with its data registered beforehand, its kernel objects kept, and asynchronous launches of a stated local
// size. Its workers spin when idle, so they are paused whenever it is not being timed.

#include "peers/StarPu.h"

#include "peers/CpuRuntime.h"

#include <starpu.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <system_error>

namespace bench {
namespace {

void require(int result, const char* call) {
    if (result != 0) throw std::system_error(-result, std::generic_category(), call);
}

/// StarPU from its start to its shutdown, paused. There is one at a time in a process.
class Session {
public:
    /// Throws `std::errc::no_such_device` if it finds no worker.
    Session(unsigned cpu_workers, unsigned devices) {
        setenv("STARPU_SILENT", "1", 0);
        setenv("STARPU_WORKERS_GETBIND", "1", 1); // Else it binds workers to cores that the others may not use.
        starpu_conf conf{};
        require(starpu_conf_init(&conf), "starpu_conf_init");
        conf.precedence_over_environment_variables = 1;
        conf.ncpus = static_cast<int>(std::min<unsigned>(cpu_workers, STARPU_MAXCPUS));
        conf.nopencl = static_cast<int>(devices);
        conf.ncuda = 0;
        require(starpu_init(&conf), "starpu_init");
        starpu_pause();
    }
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() {
        starpu_resume();
        starpu_shutdown();
    }
};

/// Registered arrays. It is made and destroyed while StarPU is paused.
class Handles {
public:
    Handles() = default;
    Handles(const Handles&) = delete;
    Handles& operator=(const Handles&) = delete;
    ~Handles() {
        starpu_resume();
        for (starpu_data_handle_t handle : handles_) starpu_data_unregister(handle);
        starpu_pause();
    }

    template <class T>
    void add(std::span<T> array) {
        starpu_vector_data_register(&handles_.emplace_back(), STARPU_MAIN_RAM,
                                    reinterpret_cast<std::uintptr_t>(array.data()),
                                    static_cast<std::uint32_t>(array.size()), sizeof(T));
    }

    starpu_data_handle_t operator[](std::size_t index) const { return handles_[index]; }

    /// Tells StarPU that the host has new contents for every array, which makes the device's copies stale.
    void rewritten() const {
        for (starpu_data_handle_t handle : handles_) {
            require(starpu_data_acquire(handle, STARPU_W), "starpu_data_acquire");
            starpu_data_release(handle);
        }
    }

private:
    std::vector<starpu_data_handle_t> handles_;
};

/// A task's own data: an object that all share, and this task's number.
struct Payload {
    void* shared;
    std::size_t index;
};

starpu_codelet make_codelet(std::initializer_list<starpu_data_access_mode> modes) {
    starpu_codelet codelet;
    starpu_codelet_init(&codelet);
    for (const starpu_data_access_mode mode : modes) codelet.modes[codelet.nbuffers++] = mode;
    return codelet;
}

/// The arrays and payloads of one contender's tasks.
struct Work {
    Handles handles;
    std::vector<Payload> payloads;

    Work(void* shared, std::size_t tasks) : payloads(tasks) {
        for (std::size_t index = 0; index < tasks; ++index) payloads[index] = {shared, index};
    }

    /// Fills a task in directly, which costs less than `starpu_task_insert` and its packed arguments.
    starpu_task* task(starpu_codelet& codelet, std::size_t index, std::initializer_list<std::size_t> arrays) {
        starpu_task* const task = starpu_task_create();
        task->cl = &codelet;
        task->cl_arg = &payloads[index];
        std::size_t count = 0;
        for (const std::size_t array : arrays) task->handles[count++] = handles[array];
        return task;
    }
};

void submit(starpu_task* task) {
    require(starpu_task_submit(task), "starpu_task_submit");
}

void wait_for_all() {
    require(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
}

Contender contender(Problem& problem, const std::shared_ptr<Work>& work, std::function<void()> run) {
    const auto wake = [work] {
        starpu_resume();
        work->handles.rewritten();
    };
    return {"StarPU", &problem, static_cast<double>(work->payloads.size()), std::move(run), wake, starpu_pause};
}

class OnCpu final : public CpuRuntime {
public:
    explicit OnCpu(unsigned workers) : session_(workers, 0) {
        update_.cpu_funcs[0] = [](void** buffers, void* payload) {
            const auto* array = static_cast<starpu_vector_interface*>(buffers[0]);
            // NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU holds addresses as integers
            update(*reinterpret_cast<Cell*>(array->ptr), static_cast<Payload*>(payload)->index);
        };
        inner_.cpu_funcs[0] = edge_.cpu_funcs[0] = [](void** /*buffers*/, void* argument) {
            const Payload& payload = *static_cast<Payload*>(argument);
            Stencil& problem = *static_cast<Stencil*>(payload.shared);
            problem.run(problem.task(payload.index));
        };
    }

    [[nodiscard]] unsigned workers() const override { return starpu_cpu_worker_get_count(); }

    Contender updates(Updates& problem) override {
        const auto work = on_cells(problem);
        return contender(problem, work, [this, &problem, work] {
            for (std::size_t i = 0; i < problem.tasks(); ++i) submit(work->task(update_, i, {problem.target(i)}));
            wait_for_all();
        });
    }

    Contender stencil(Stencil& problem) override {
        const auto work = on_cells(problem);
        return contender(problem, work, [this, &problem, work] {
            for (std::size_t i = 0; i < problem.tasks(); ++i) {
                const Stencil::Task task = problem.task(i);
                submit(task.last - task.first == 2
                           ? work->task(inner_, i, {task.first, task.first + 1, task.last, task.output})
                           : work->task(edge_, i, {task.first, task.last, task.output}));
            }
            wait_for_all();
        });
    }

private:
    template <class P>
    static std::shared_ptr<Work> on_cells(P& problem) {
        auto work = std::make_shared<Work>(&problem, problem.tasks());
        for (Cell& cell : problem.cells()) work->handles.add(std::span(&cell, 1));
        return work;
    }

    starpu_codelet update_ = make_codelet({STARPU_RW});
    starpu_codelet inner_ = make_codelet({STARPU_R, STARPU_R, STARPU_R, STARPU_W});
    starpu_codelet edge_ = make_codelet({STARPU_R, STARPU_R, STARPU_W});
    Session session_;
};

class OnDevice final : public StarPuOnDevice {
public:
    OnDevice() : session_(0, 1), worker_(starpu_worker_get_by_type(STARPU_OPENCL_WORKER, 0)) {
        // An exception cannot pass through StarPU. A launch that fails leaves a wrong result, which is reported.
        transform_.opencl_funcs[0] = [](void** buffers, void* payload) {
            cl::Kernel& kernel = kernel_of(payload);
            kernel.setArg(0, sizeof(cl_mem), &array_of(buffers[0]).dev_handle);
            kernel.setArg(1, sizeof(cl_mem), &array_of(buffers[1]).dev_handle);
            enqueue(kernel, array_of(buffers[0]).nx);
        };
        advance_.opencl_funcs[0] = [](void** buffers, void* payload) {
            cl::Kernel& kernel = kernel_of(payload);
            kernel.setArg(0, sizeof(cl_mem), &array_of(buffers[0]).dev_handle);
            kernel.setArg(1, static_cast<cl_uint>(static_cast<Payload*>(payload)->index));
            enqueue(kernel, array_of(buffers[0]).nx);
        };
        transform_.opencl_flags[0] = advance_.opencl_flags[0] = STARPU_OPENCL_ASYNC;
    }

    [[nodiscard]] bool uses(const cl::Device& device) const {
        if (worker_ < 0) return false;
        cl_device_id used = nullptr;
        starpu_opencl_get_device(starpu_worker_get_devid(worker_), &used);
        return used == device();
    }

    void build() {
        cl_context context = nullptr;
        starpu_opencl_get_context(starpu_worker_get_devid(worker_), &context);
        const cl::Program program(cl::Context(context, true), kernel_text("bench.cl"));
        check(program.build(), "clBuildProgram");
        transform_kernel_ = cl::Kernel(program, "transform");
        advance_kernel_ = cl::Kernel(program, "advance");
    }

    Contender pieces(Transform& problem) override {
        const auto work = std::make_shared<Work>(&transform_kernel_, problem.pieces());
        for (std::size_t piece = 0; piece < problem.pieces(); ++piece) {
            work->handles.add(problem.input(piece));
            work->handles.add(problem.output(piece));
        }
        return contender(problem, work, [this, &problem, work] {
            for (std::size_t piece = 0; piece < problem.pieces(); ++piece) {
                submit_here(work->task(transform_, piece, {2 * piece, 2 * piece + 1}));
                start_fetch(work->handles[2 * piece + 1]);
            }
            wait_for_all();
            for (std::size_t piece = 0; piece < problem.pieces(); ++piece) fetch(work->handles[2 * piece + 1]);
        });
    }

    Contender chain(Chain& problem) override {
        const auto work = std::make_shared<Work>(&advance_kernel_, problem.steps());
        work->handles.add(problem.data());
        return contender(problem, work, [this, &problem, work] {
            for (std::size_t step = 0; step < problem.steps(); ++step) submit_here(work->task(advance_, step, {0}));
            fetch(work->handles[0]);
            wait_for_all();
        });
    }

private:
    static starpu_vector_interface& array_of(void* buffer) { return *static_cast<starpu_vector_interface*>(buffer); }

    static cl::Kernel& kernel_of(void* payload) {
        return *static_cast<cl::Kernel*>(static_cast<Payload*>(payload)->shared);
    }

    static void enqueue(const cl::Kernel& kernel, std::size_t items) {
        cl_command_queue queue = nullptr;
        starpu_opencl_get_current_queue(&queue);
        clEnqueueNDRangeKernel(queue, kernel(), 1, nullptr, &items, &local_items, 0, nullptr, nullptr);
    }

    /// Naming the worker skips the scheduler, and lets StarPU prefetch the inputs.
    void submit_here(starpu_task* task) const {
        task->execute_on_a_specific_worker = 1;
        task->workerid = worker_;
        submit(task);
    }

    /// Has an array copied to the host as soon as the tasks submitted so far have written it.
    static void start_fetch(starpu_data_handle_t handle) {
        const auto release = [](void* acquired) { starpu_data_release(static_cast<starpu_data_handle_t>(acquired)); };
        require(starpu_data_acquire_cb(handle, STARPU_R, release, handle), "starpu_data_acquire_cb");
    }

    static void fetch(starpu_data_handle_t handle) {
        require(starpu_data_acquire(handle, STARPU_R), "starpu_data_acquire");
        starpu_data_release(handle);
    }

    starpu_codelet transform_ = make_codelet({STARPU_R, STARPU_W});
    starpu_codelet advance_ = make_codelet({STARPU_RW});
    Session session_;
    int worker_;
    cl::Kernel transform_kernel_;
    cl::Kernel advance_kernel_;
};

} // namespace

std::unique_ptr<CpuRuntime> starpu_on_cpu(unsigned workers) {
    return std::make_unique<OnCpu>(workers);
}

std::unique_ptr<StarPuOnDevice> StarPuOnDevice::open(const ceria::DeviceInfo& info, const OpenCl& opencl) {
    if (info.kind == ceria::DeviceInfo::Kind::cpu) setenv("STARPU_OPENCL_ONLY_ON_CPUS", "1", 1);
    std::unique_ptr<OnDevice> starpu;
    try {
        starpu = std::make_unique<OnDevice>();
    } catch (const std::system_error& error) {
        if (error.code() != std::errc::no_such_device) throw;
        return nullptr;
    }
    if (!starpu->uses(opencl.device())) return nullptr;
    starpu->build();
    return starpu;
}

} // namespace bench
