#include "api/InternalTasks.h"

#include "api/Waits.h"
#include "support/Counted.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <array>
#include <vector>

namespace ceria::detail {

namespace {

struct Visit {
    const std::function<void(Where, const void*)>* function;
    Where worker;
};

/// A native function for one back end, or for any, which makes the visit that it is given.
class Visitor final : public NativeFunction {
public:
    explicit Visitor(std::string_view backend) : NativeFunction(backend, one_visit) {}

    void call(const void* queue, std::span<const NativeArgument> arguments) override {
        const Visit visit = NativeFeed<Visit>::from(arguments.front());
        (*visit.function)(visit.worker, queue);
    }

private:
    static constexpr std::array one_visit{NativeFeed<Visit>::parameter};
};

std::vector<Where> workers_in(Runtime& runtime, Where where, std::string_view backend) {
    if (where.kind == Where::Kind::io || where.kind == Where::Kind::host) {
        throw UsageError("on_each_worker takes CPU workers and devices, which have threads of their own");
    }
    const auto cpu_workers = static_cast<std::int32_t>(runtime.config().cpu_workers);
    const auto is_chosen = [&](Where worker) { return where == ANY || where == worker || where == Where{worker.kind}; };
    if (where.kind == Where::Kind::cpu) {
        if (!backend.empty()) throw UsageError("on_each_worker was given CPU workers, but its function takes a queue");
        if (where.index != Where::any_index && (where.index < 0 || where.index >= cpu_workers)) {
            throw NoWorker(fmt::format("there is no cpu({}): the manager has {}", where.index,
                                       counted(cpu_workers, "CPU worker")));
        }
    }

    std::vector<Where> workers;
    for (std::int32_t i = 0; backend.empty() && i < cpu_workers; ++i) {
        if (is_chosen(cpu(i))) workers.push_back(cpu(i));
    }
    if (where.kind == Where::Kind::cpu) return workers;
    check_device(runtime, where);
    const std::vector<DeviceInfo>& devices = runtime.found_devices();
    for (std::int32_t i = 0; i < std::ssize(devices); ++i) {
        if (is_chosen(gpu(i)) && !runtime.devices().is_retired(i) &&
            (backend.empty() || devices[i].has_backend(backend)))
            workers.push_back(gpu(i));
    }
    return workers;
}

} // namespace

OwnTask::OwnTask(Runtime& runtime, InternalWork work, Job job, std::span<const Argument> arguments)
    : task_(&runtime.create(job, arguments)) {
    task_->more().role = role::Own{work};
}

std::exception_ptr OwnTask::wait() const {
    return wait_for_task(*task_);
}

void check_device(Runtime& runtime, Where where) {
    if (where.index == Where::any_index) return;
    const std::size_t count = runtime.found_devices().size();
    if (static_cast<std::size_t>(where.index) < count) return;
    throw NoWorker(fmt::format("there is no gpu({}): the manager has {}", where.index, counted(count, "device")));
}

const KernelEntry& visitor_for(Runtime& runtime, std::string_view backend) {
    return runtime.registry().visitor(backend, [&] { return std::make_unique<Visitor>(backend); });
}

OwnTask device_visit(Runtime& runtime, Where device, std::string_view backend,
                     const std::function<void(Where, const void*)>& visit) {
    const Visit value{&visit, device};
    OwnTask task(runtime, InternalWork::visit, 0, std::array{to_argument(value)});
    task->kernel = &visitor_for(runtime, backend);
    task->where = device;
    return task;
}

void visit_workers(Runtime& runtime, Where where, std::string_view backend,
                   const std::function<void(Where, const void*)>& visit) {
    if (Frame::current(runtime) != nullptr || NativeScope::is_active()) {
        throw UsageError("on_each_worker was called inside a task, and would wait for that task itself");
    }
    const std::vector<Where> workers = workers_in(runtime, where, backend);
    runtime.wait_for_epoch();

    std::vector<OwnTask> tasks;
    tasks.reserve(workers.size());
    for (const Where worker : workers) {
        if (worker.kind == Where::Kind::cpu) {
            tasks.emplace_back(runtime, InternalWork::visit, [&visit, worker] { visit(worker, nullptr); });
        } else {
            tasks.push_back(device_visit(runtime, worker, backend, visit));
        }
        tasks.back()->where = worker;
        tasks.back()->more().name = "on_each_worker";
    }
    for (OwnTask& task : tasks) task.spawn();
    std::exception_ptr first;
    for (const OwnTask& task : tasks) {
        if (std::exception_ptr error = task.wait(); !first) first = std::move(error);
    }
    if (first) std::rethrow_exception(first);
}

} // namespace ceria::detail
