#include <ceria/TaskManager.h>

#include "api/Chores.h"
#include "api/ExitGuard.h"
#include "api/MachineBackend.h"
#include "api/Runtime.h"
#include "api/Settings.h"
#include "api/Waits.h"
#include "program/KernelSource.h"
#include "support/Say.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <future>

namespace ceria {

namespace {

[[noreturn]] void die(const std::string& message) {
    std::fflush(stdout);
    detail::say(message);
    std::abort();
}

std::shared_ptr<detail::Runtime> start(const Config& config, std::unique_ptr<detail::Backend> backend) {
    detail::check_settings(config);
    // Not `make_shared`, whose one block a weak pointer would keep.
    return std::make_unique<detail::Runtime>(config, std::move(backend));
}

} // namespace

TaskManager::TaskManager(const Config& config) : TaskManager(config, detail::make_machine_backend(config)) {}

TaskManager::TaskManager(const Config& config, std::unique_ptr<detail::Backend> backend)
    : runtime_(start(config, std::move(backend))), exceptions_at_start_(std::uncaught_exceptions()) {}

TaskManager::~TaskManager() { // NOLINT(bugprone-exception-escape): only exhausted memory can throw here
    if (const detail::Frame* frame = detail::Frame::current(*runtime_)) {
        // That task will never end, and its count keeps the workers' state alive until the process is gone.
        if (detail::is_exiting_from_task()) {
            runtime_->tasks().keep_until_unused(runtime_);
            return;
        }
        die(fmt::format("{} destroys its own TaskManager, which would wait for it for ever", describe(frame->task)));
    }
    runtime_->wait_for_epoch();
    runtime_->registry().drop_functions();
    runtime_->recall_buffers();

    detail::FailureLog::Failures failures;
    std::vector<std::exception_ptr> thrown;
    runtime_->with_core([&](detail::Core& core) {
        failures = core.ledger().ungrouped().log.take();
        // An exception may hold a Buffer, which would keep all of this alive.
        core.ledger().dissolve(core.ledger().ungrouped());
        core.graph().root().memory.clear();
        thrown = core.graph().strip_marks();
    });
    runtime_->close();
    thrown.clear();
    const detail::Failure* unseen = detail::FailureLog::first_unknown(failures);
    if (unseen != nullptr && std::uncaught_exceptions() <= exceptions_at_start_) {
        const TaskFailure& report = unseen->report;
        std::string_view cause = report.message;
        if (const std::string named = report.task + ": "; cause.starts_with(named)) cause.remove_prefix(named.size());
        die(fmt::format("nobody waited for {}, which failed: {}", report.task, cause));
    }
    runtime_->tasks().keep_until_unused(runtime_);
}

void TaskManager::register_function(detail::CommandId command, detail::Function function) {
    runtime_->registry().add_function(command.value, std::move(function));
}

void TaskManager::gpu_register_task(detail::CommandId command, const std::filesystem::path& file,
                                    std::string_view function, std::string_view options) {
    register_kernel(command, detail::read_kernel_file(file, options, runtime_->config().kernel_path), function);
}

void TaskManager::gpu_register_source(detail::CommandId command, std::string_view text, std::string_view function,
                                      std::string_view options) {
    register_kernel(command, detail::read_kernel_text(text, options, runtime_->config().kernel_path), function);
}

void TaskManager::register_kernel(detail::CommandId command, detail::KernelSource source, std::string_view function) {
    runtime_->devices().prefer(source.api);
    runtime_->registry().add_kernel(command.value, std::move(source), function);
    detail::finish_before_exit(runtime_, this);
}

void TaskManager::register_native(detail::CommandId command, std::unique_ptr<detail::NativeFunction> function) {
    runtime_->devices().prefer(detail::api_named(function->backend));
    runtime_->registry().add_native(command.value, std::move(function));
    detail::finish_before_exit(runtime_, this);
}

HTask TaskManager::create_sync_task(const char* file, int line) {
    return create_task({[] {}, file, line}).NDrange({0});
}

void TaskManager::release_tag(Tag tag) {
    runtime_->tags().release(tag);
}

void TaskManager::visit_workers(Where where, std::string_view backend,
                                const std::function<void(Where, const void*)>& visit) {
    detail::visit_workers(*runtime_, where, backend, visit);
}

HTask TaskManager::create(detail::Job& job, std::span<const detail::Argument> arguments) {
    return HTask(runtime_->create(job, arguments));
}

void TaskManager::wait_all() {
    if (const std::exception_ptr error = detail::wait_for_all(*runtime_)) std::rethrow_exception(error);
}

std::vector<TaskFailure> TaskManager::failures() const {
    return detail::reported_failures(*runtime_, runtime_->ledger().ungrouped());
}

std::pmr::memory_resource* TaskManager::pinned_memory() {
    return &runtime_->pinned_memory();
}

void TaskManager::warm_up() {
    detail::DeviceSet& devices = runtime_->devices();
    const std::vector<const detail::KernelEntry*> kernels = runtime_->registry().kernels();
    std::vector<std::future<void>> done;
    for (std::size_t device = 0; device < devices.find().size(); ++device) {
        if (devices.is_retired(device)) continue;
        done.push_back(std::async(std::launch::async, [&, device] {
            try {
                if (!devices.open(device).works_in_place) devices.scheduler(device).warm_up();
                for (const detail::KernelEntry* latest : kernels) {
                    const detail::KernelEntry* const kernel = detail::entry_for(*latest, devices.apis(device));
                    if (kernel == nullptr) continue;
                    devices.open(device, kernel->api);
                    if (kernel->source == nullptr) continue;
                    static_cast<void>(devices.build(device, *kernel->source).kernel(kernel->function, *kernel->source));
                }
            } catch (const Error&) {
                std::rethrow_exception(detail::with_context(fmt::format("device \"{}\"", devices.find()[device].name),
                                                            std::current_exception()));
            }
        }));
    }
    for (std::future<void>& device : done) device.get();
}

std::vector<DeviceInfo> TaskManager::devices() const {
    return runtime_->devices().find();
}

Stats TaskManager::stats() const {
    Stats stats;
    runtime_->with_core([&](const detail::Core& core) { stats = core.stats(); });
    runtime_->devices().complete_stats(stats, runtime_->config().cpu_workers + 1);
    return stats;
}

} // namespace ceria
