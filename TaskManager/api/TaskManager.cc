#include <ceria/TaskManager.h>

#include "api/ArgumentViews.h"
#include "api/CopyTask.h"
#include "api/ExitGuard.h"
#include "api/InternalTasks.h"
#include "api/MachineBackend.h"
#include "api/Runtime.h"
#include "api/Settings.h"
#include "api/Waits.h"
#include "program/KernelSource.h"
#include "support/Process.h"
#include "support/Say.h"
#include "support/Thread.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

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
    std::shared_ptr<detail::Runtime> runtime = std::make_unique<detail::Runtime>(config, std::move(backend));
    detail::guard_against_exit(runtime);
    return runtime;
}

} // namespace

TaskManager::TaskManager(const Config& config) : TaskManager(config, detail::make_machine_backend(config)) {}

TaskManager::TaskManager(const Config& config, std::unique_ptr<detail::Backend> backend)
    : runtime_(start(config, std::move(backend))), exceptions_at_start_(std::uncaught_exceptions()) {}

TaskManager::~TaskManager() { // NOLINT(bugprone-exception-escape): its allocations persist
    const detail::OnShortage shortage(detail::OnShortage::persist);
    if (detail::is_left_to_the_process(*runtime_)) {
        detail::abandon(runtime_);
        return;
    }
    if (const detail::Frame* frame = detail::Frame::current(*runtime_))
        die(fmt::format("{} destroys its own TaskManager, which would wait for it for ever", describe(frame->task)));
    const std::optional<std::string> unknown = runtime_->settle();
    runtime_->close();
    if (unknown && std::uncaught_exceptions() <= exceptions_at_start_) die("nobody waited for " + *unknown);
    runtime_->tasks().keep_until_unused(runtime_);
    runtime_->groups().keep_until_unused(runtime_);
}

void TaskManager::register_function(detail::CommandId command, detail::Function function) {
    runtime_->refuse_if_inherited();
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
    runtime_->refuse_if_inherited();
    runtime_->devices().prefer(source.api);
    runtime_->registry().add_kernel(command.value, std::move(source), function);
    detail::finish_before_exit(*runtime_, this);
}

void TaskManager::register_native(detail::CommandId command, std::unique_ptr<detail::NativeFunction> function,
                                  NativeOptions options) {
    runtime_->refuse_if_inherited();
    function->is_concurrent = options.concurrent;
    function->is_capturable = options.capturable && detail::api_named(function->backend) == detail::Api::cuda;
    runtime_->devices().prefer(detail::api_named(function->backend));
    runtime_->registry().add_native(command.value, std::move(function));
    detail::finish_before_exit(*runtime_, this);
}

HTask TaskManager::create_task(detail::Job job, const Arguments& arguments) {
    return create(job, detail::ArgumentViews(arguments).all());
}

HTask TaskManager::create_copy_of(const detail::Argument& from, const detail::Argument& to,
                                  const detail::Argument* count, const char* file, int line) {
    return HTask(detail::create_copy(*runtime_, from, to, count, file, line));
}

HTask TaskManager::create_sync_task(const char* file, int line) {
    return create_task({[] {}, file, line}).NDrange({0});
}

void TaskManager::release_tag(Tag tag) {
    runtime_->refuse_if_inherited();
    runtime_->tags().release(tag);
}

void TaskManager::visit_workers(Where where, std::string_view backend,
                                const std::function<void(Where, const void*)>& visit) {
    runtime_->refuse_if_inherited();
    detail::visit_workers(*runtime_, where, backend, visit);
}

HTask TaskManager::create(detail::Job& job, std::span<const detail::Argument> arguments) {
    return HTask(runtime_->create(job, arguments));
}

void TaskManager::wait_all() {
    if (const std::exception_ptr error = detail::wait_for_all(*runtime_)) std::rethrow_exception(error);
}

std::vector<TaskFailure> TaskManager::failures() const {
    return detail::reported_failures(*runtime_, runtime_->completions().ungrouped());
}

std::pmr::memory_resource* TaskManager::pinned_memory() {
    return &runtime_->pinned_memory();
}

void TaskManager::warm_up() {
    runtime_->refuse_if_inherited();
    const detail::DriverJobs::Visit visit(runtime_->driver_jobs());
    detail::DeviceSet& devices = runtime_->devices();
    const std::vector<const detail::KernelEntry*> kernels = runtime_->registry().kernels();
    std::vector<std::function<void()>> jobs;
    for (std::size_t device = 0; device < devices.find().size(); ++device) {
        if (devices.is_retired(device)) continue;
        jobs.emplace_back([&, device] {
            try {
                if (!devices.open(device).works_in_place) devices.scheduler(device).warm_up();
                std::vector<const detail::Kernel*> built;
                for (const detail::KernelEntry* latest : kernels) {
                    const detail::KernelEntry* const kernel = detail::entry_for(*latest, devices.apis(device));
                    if (kernel == nullptr) continue;
                    devices.open(device, kernel->api);
                    if (kernel->source == nullptr) continue;
                    built.push_back(&devices.build(device, *kernel->source).kernel(kernel->function, *kernel->source));
                }
                devices.merge(device, built);
            } catch (const Error&) {
                std::rethrow_exception(detail::with_context(fmt::format("device \"{}\"", devices.find()[device].name),
                                                            std::current_exception()));
            }
        });
    }
    detail::run_side_by_side(jobs);
    detail::renew_exit_guard();
}

std::vector<DeviceInfo> TaskManager::devices() const {
    runtime_->refuse_if_inherited();
    return runtime_->found_devices();
}

void TaskManager::trim() {
    runtime_->trim();
}

Stats TaskManager::stats() const {
    Stats stats;
    runtime_->with_core([&](const detail::Core& core) { stats = core.stats(); });
    runtime_->children().add_to(stats);
    runtime_->devices().complete_stats(stats, runtime_->config().cpu_workers + 1);
    return stats;
}

} // namespace ceria
