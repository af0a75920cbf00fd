#include "api/DriverJobs.h"

#include "api/CostCache.h"
#include "api/ExitGuard.h"
#include "api/Runtime.h"
#include "support/Process.h"

#include <ceria/Error.h>

#include <memory>
#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::size_t builder_count = 4;

} // namespace

/// Counts a job unless it must be held. The count comes first, so that an `exit` which this does not see sees it.
template <class Count>
bool DriverJobs::try_start(std::atomic<Count>& under_way) {
    ++under_way;
    if (!is_held()) return true;
    --under_way;
    return false;
}

DriverJobs::Visit::Visit(DriverJobs& jobs) : jobs_(jobs) {
    if (jobs_.try_start(jobs_.preparations_)) return;
    if (!is_exiting()) jobs_.sleep_while_held();
    ++jobs_.preparations_;
}

DriverJobs::DriverJobs(Runtime& runtime) : runtime_(runtime), builders_(builder_count) {}

void DriverJobs::stop() {
    builders_.stop();
    allocator_.stop();
    merger_.stop();
}

void DriverJobs::find_devices() {
    struct Found {
        std::span<const DeviceInfo> devices;
        StoredCosts costs;
    };
    const auto found = std::make_shared<Found>();
    const auto step = [this, found] {
        *found = {runtime_.devices().find(), load_costs(runtime_.config().cache_dir)};
        renew_exit_guard();
    };
    run(builders_, step, [found](Core& core, const std::exception_ptr& error) {
        core.devices_found(found->devices, std::move(found->costs), error);
    });
}

void DriverJobs::build(std::uint16_t device, const KernelEntry& kernel) {
    const auto build = std::make_shared<Build>();
    build->device = device;
    build->program_index = kernel.program;
    const auto step = [this, build, &kernel] {
        DeviceSet& devices = runtime_.devices();
        build->limits = devices.open(build->device, kernel.api);
        build->first_limits = devices.limits(build->device);
        renew_exit_guard();
        if (kernel.source != nullptr) build->program = &devices.build(build->device, *kernel.source);
        has_new_program_ = true;
        renew_exit_guard();
    };
    run(builders_, step, [build](Core& core, const std::exception_ptr& error) {
        build->error = error;
        core.built(*build);
    });
}

void DriverJobs::grow(const Growth& growth) {
    const auto step = [this, growth] { runtime_.devices().grow(growth); };
    run(allocator_, step,
        [device = growth.device](Core& core, const std::exception_ptr& error) { core.grown(device, error); });
}

void DriverJobs::trim(std::uint16_t device) {
    const auto step = [this, device] { runtime_.devices().scheduler(device).trim(true); };
    run(allocator_, step, [](Core& /*core*/, const std::exception_ptr& /*error*/) {});
}

void DriverJobs::merge(std::uint16_t device) {
    const auto step = [this, device] {
        runtime_.devices().merge(device);
        renew_exit_guard();
    };
    run(merger_, step, [](Core& /*core*/, const std::exception_ptr& /*error*/) {});
}

void DriverJobs::send(TaskList& list) {
    if (!try_start(unanswered_lists_)) return put_off([this, &list] { send(list); });
    unanswered_lists_ += list.stragglers.size();
    GpuScheduler& scheduler = runtime_.devices().scheduler(list.device);
    if (last_scheduler_.load(std::memory_order_relaxed) != &scheduler)
        last_scheduler_.store(&scheduler, std::memory_order_release);
    scheduler.send(list);
}

void DriverJobs::list_answered() {
    // PoCL compiles again at a program's first launch.
    if (has_new_program_ && has_new_program_.exchange(false)) renew_exit_guard();
    --unanswered_lists_;
}

void DriverJobs::rouse_last_device() {
    if (GpuScheduler* const scheduler = last_scheduler_.exchange(nullptr)) scheduler->rouse();
}

/// Has one of the threads take a step that calls a driver. `answer` then gives Core the step's error, or null.
void DriverJobs::run(ThreadPool& threads, std::function<void()> step, const Answer& answer) {
    if (!try_start(preparations_))
        return put_off([this, &threads, step = std::move(step), answer] { run(threads, step, answer); });
    const auto reply = [this, answer](const std::exception_ptr& error) {
        --preparations_;
        runtime_.post([answer, error](Core& core) { answer(core, error); });
    };
    try {
        threads.submit([step = std::move(step), reply] {
            std::exception_ptr error;
            try {
                const OnShortage shortage(OnShortage::fail);
                step();
            } catch (const std::bad_alloc&) {
                error = std::make_exception_ptr(OutOfMemory("the process is out of memory"));
            } catch (...) {
                error = std::current_exception();
            }
            reply(error);
        });
    } catch (const OutOfMemory&) {
        reply(std::current_exception());
    }
}

void DriverJobs::put_off(std::function<void()> job) {
    held_.push_back(std::move(job));
    if (held_.size() > 1) return;
    const auto resume_soon = [this] { runtime_.post([this](Core& /*core*/) { resume(); }); };
    try {
        builders_.submit([this, resume_soon] {
            sleep_while_held();
            resume_soon();
        });
    } catch (const OutOfMemory&) {
        resume_soon();
    }
}

void DriverJobs::resume() {
    held_until_ = not_held;
    for (const std::function<void()>& job : std::exchange(held_, {})) job();
}

void DriverJobs::sleep_while_held() const {
    while (Clock::now() < held_until_.load()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

} // namespace ceria::detail
