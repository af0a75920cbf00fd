#include "api/ExitGuard.h"

#include "api/Runtime.h"
#include "support/Process.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

using namespace std::chrono_literals;

/// Host tasks may still spawn kernels, but they may also be waiting for a static destructor or polling for ever.
constexpr Clock::duration time_for_host_tasks = 1s;
/// How long kernels are waited for while they stand still behind such tasks.
constexpr Clock::duration time_for_kernels = 10s;

void finish(Runtime& runtime) {
    const OnShortage shortage(OnShortage::persist);
    Clock::time_point progress = Clock::now();
    for (bool is_over = false; !is_over;) {
        runtime.with_core([&](Core& core) {
            const Clock::time_point now = Clock::now();
            if (core.has_busy_device() || runtime.is_preparing()) progress = now;
            is_over =
                core.is_idle() || now - progress > (core.has_device_tasks() ? time_for_kernels : time_for_host_tasks);
            if (is_over) core.close_devices();
        });
        if (!is_over) std::this_thread::sleep_for(1ms);
    }
    runtime.recall_buffers();
}

void wait_for_drivers(const Runtime& runtime) {
    // A native function's own list is never answered.
    const Clock::time_point deadline =
        Clock::now() + (NativeScope::is_active() ? time_for_host_tasks : time_for_kernels);
    while (runtime.is_in_drivers() && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

bool is_on_this_stack(const void* object) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return false;
    void* lowest = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return address_of(object) - address_of(lowest) < size;
}

using Runtimes = std::vector<std::weak_ptr<Runtime>>;

void add_once(Runtimes& runtimes, const std::shared_ptr<Runtime>& runtime) {
    std::erase_if(runtimes, [&](const auto& known) {
        return known.expired() || !(known.owner_before(runtime) || runtime.owner_before(known));
    });
    runtimes.emplace_back(runtime);
}

thread_local bool has_exit_begun = false;
constinit std::atomic<bool> are_tasks_stranded = false;

/// `exit` destroys the calling thread's objects before those with static storage.
struct ExitGuard {
    ExitGuard() = default;
    ExitGuard(const ExitGuard&) = delete;
    ExitGuard& operator=(const ExitGuard&) = delete;
    ~ExitGuard() { // NOLINT(bugprone-exception-escape): only exhausted memory can throw here
        has_exit_begun = true;
        for (const std::weak_ptr<Runtime>& runtime : runtimes) {
            if (const std::shared_ptr<Runtime> alive = runtime.lock(); alive && !alive->is_inherited()) finish(*alive);
        }
        for (const std::weak_ptr<Runtime>& runtime : on_stack) {
            const std::shared_ptr<Runtime> alive = runtime.lock();
            if (!alive || alive->is_inherited() || alive->is_closed()) continue;
            alive->with_core([](Core& core) { core.close_devices(); });
            wait_for_drivers(*alive);
        }
    }

    Runtimes runtimes;
    Runtimes on_stack; ///< `exit` does not destroy these, so their tasks need not end.
};

/// The managers that have a kernel or a native function.
class DeviceUsers {
public:
    /// It is never destroyed, since a manager may be a static object.
    static DeviceUsers& get() {
        static DeviceUsers& users = *new DeviceUsers;
        return users;
    }

    void add(const std::shared_ptr<Runtime>& runtime) {
        const std::lock_guard lock(mutex_);
        add_once(runtimes_, runtime);
    }
    Runtimes take() {
        const std::lock_guard lock(mutex_);
        return std::exchange(runtimes_, {});
    }

private:
    DeviceUsers() {
        pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().mutex_.unlock(); });
    }

    std::mutex mutex_;
    Runtimes runtimes_;
};

/// A task may be waiting for this very thread, so it gives up when none ends, and in the end though others do. Returns
/// whether all have ended.
bool wait_while_tasks_end(Runtime& runtime) {
    if (Frame::current(runtime) != nullptr || NativeScope::is_active() || runtime.are_devices_halted()) return false;
    const std::uint64_t epoch = runtime.close_epoch();
    std::uint64_t ended = 0;
    const Clock::time_point deadline = Clock::now() + time_for_kernels;
    for (Clock::time_point progress = Clock::now();
         !runtime.completions().is_drained(epoch) &&
         Clock::now() < std::min(deadline, progress + time_for_host_tasks);) {
        std::this_thread::sleep_for(1ms);
        runtime.with_core([&](Core& core) {
            if (std::exchange(ended, core.tasks_ended()) != core.tasks_ended()) progress = Clock::now();
        });
    }
    return runtime.completions().is_drained(epoch);
}

/// The main thread may go on spawning, and must get no error that would end the process in another way. So its kernels
/// simply never start.
void halt_all_devices() {
    const OnShortage shortage(OnShortage::persist);
    for (const std::weak_ptr<Runtime>& known : DeviceUsers::get().take()) {
        const std::shared_ptr<Runtime> runtime = known.lock();
        if (!runtime || runtime->is_inherited() || runtime->is_closed()) continue;
        if (!wait_while_tasks_end(*runtime)) are_tasks_stranded = true;
        runtime->halt_devices();
        wait_for_drivers(*runtime);
    }
}

} // namespace

bool is_left_to_the_process(Runtime& runtime) {
    if (runtime.is_inherited()) return true;
    if (!is_exiting_off_main_thread()) return false;
    wait_while_tasks_end(runtime);
    return true;
}

bool has_exit_stranded_tasks() {
    return are_tasks_stranded;
}

void renew_exit_guard() {
    call_at_exit_off_main_thread(halt_all_devices);
}

void finish_before_exit(const std::shared_ptr<Runtime>& runtime, const void* manager) {
    DeviceUsers::get().add(runtime);
    [[maybe_unused]] static const bool is_armed = (renew_exit_guard(), true);
    if (!is_main_thread() || has_exit_begun) return;
    thread_local ExitGuard guard;
    add_once(is_on_this_stack(manager) ? guard.on_stack : guard.runtimes, runtime);
}

} // namespace ceria::detail
