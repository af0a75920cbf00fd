#include "api/ExitGuard.h"

#include "api/Runtime.h"
#include "support/Process.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <functional>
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
/// A process that outlasts this in `exit` may have a static object or a handler that waits for kernels.
constexpr Clock::duration time_for_static_objects = 3s;

void finish(Runtime& runtime) {
    const OnShortage shortage(OnShortage::persist);
    Clock::time_point progress = Clock::now();
    for (bool is_over = false; !is_over;) {
        runtime.with_core([&](Core& core) {
            const Clock::time_point now = Clock::now();
            if (core.has_busy_device() || runtime.driver_jobs().is_preparing()) progress = now;
            is_over =
                core.is_idle() || now - progress > (core.has_device_tasks() ? time_for_kernels : time_for_host_tasks);
            if (is_over) core.close_devices();
        });
        if (!is_over) std::this_thread::sleep_for(1ms);
    }
    runtime.recall_buffers();
}

void wait_for_drivers(Runtime& runtime) {
    // A native function's own list is never answered.
    const Clock::time_point deadline =
        Clock::now() + (NativeScope::is_active() ? time_for_host_tasks : time_for_kernels);
    while (runtime.driver_jobs().is_busy() && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

bool is_on_this_stack(const void* object) {
    const std::span<const std::byte> stack = stack_of_this_thread();
    return address_of(object) - address_of(stack.data()) < stack.size();
}

/// Who has registered a manager's kernels. Where several have, the last of these counts.
enum class User : std::uint8_t { none, other_thread, main_thread_on_stack, main_thread };

struct Entry {
    std::weak_ptr<Runtime> runtime;
    const Runtime* address = nullptr;
    User user = User::none;
};

/// The process's managers. It is never destroyed, since a manager may be a static object.
class Managers {
public:
    static Managers& get() {
        static Managers& managers = *new Managers;
        return managers;
    }

    /// Returns whether a thread has called `exit`.
    bool add(const std::shared_ptr<Runtime>& runtime) {
        const std::lock_guard lock(mutex_);
        std::erase_if(entries_, [](const Entry& entry) { return entry.runtime.expired(); });
        entries_.push_back({runtime, runtime.get()});
        return first_to_exit_ != std::thread::id();
    }
    void set_user(const Runtime& runtime, User user) {
        const std::lock_guard lock(mutex_);
        for (Entry& entry : entries_) {
            if (entry.address == &runtime) entry.user = std::max(entry.user, user);
        }
    }
    /// Has the first caller visit the managers so far. Any other thread waits for that, and then gives the first time
    /// to end the process, since the C library's `exit` is not safe on two threads at once.
    void once_at_exit(const std::function<void(const std::vector<Entry>&)>& visit) {
        std::unique_lock lock(mutex_);
        if (first_to_exit_ != std::thread::id()) {
            const bool is_first = first_to_exit_ == std::this_thread::get_id();
            lock.unlock();
            while (!is_first && Clock::now() < others_wait_until_.load()) std::this_thread::sleep_for(1ms);
            return;
        }
        others_wait_until_ = Clock::time_point::max();
        first_to_exit_ = std::this_thread::get_id();
        const std::vector<Entry> entries = entries_;
        lock.unlock();
        visit(entries);
        others_wait_until_ = Clock::now() + time_for_static_objects;
    }

private:
    Managers() {
        const auto in_child = [] {
            get().first_to_exit_ = {};
            get().mutex_.unlock();
        };
        pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, in_child);
    }

    std::mutex mutex_;
    std::vector<Entry> entries_;
    std::thread::id first_to_exit_;
    std::atomic<Clock::time_point> others_wait_until_;
};

constinit std::atomic<bool> are_tasks_stranded = false;

/// A task may be waiting for this very thread, so it gives up when none ends, and in the end though others do. Returns
/// whether all have ended.
bool wait_while_tasks_end(Runtime& runtime) {
    if (Frame::current(runtime) != nullptr || NativeScope::is_active() || runtime.driver_jobs().is_held()) return false;
    const std::uint64_t epoch = runtime.close_epoch();
    std::uint64_t ended = 0;
    const Clock::time_point deadline = Clock::now() + time_for_kernels;
    for (Clock::time_point progress = Clock::now();
         !runtime.completions().is_drained(epoch) &&
         Clock::now() < std::min(deadline, progress + time_for_host_tasks);) {
        std::this_thread::sleep_for(1ms);
        runtime.with_core([&](Core& core) {
            const std::uint64_t now = core.tasks_ended() + runtime.children().ended();
            if (std::exchange(ended, now) != now) progress = Clock::now();
        });
    }
    return runtime.completions().is_drained(epoch);
}

/// Threads that go on spawning must get no error that would end the process in another way. So their kernels wait.
void stop_drivers(const std::vector<Entry>& managers) {
    const bool is_main = is_main_thread();
    std::vector<std::shared_ptr<Runtime>> held;
    for (const Entry& entry : managers) {
        const std::shared_ptr<Runtime> runtime = entry.runtime.lock();
        if (!runtime || runtime->is_inherited() || runtime->is_closed()) continue;
        if (is_main && entry.user == User::main_thread) {
            finish(*runtime);
            continue;
        }
        if (is_main && entry.user == User::main_thread_on_stack) {
            runtime->with_core([](Core& core) { core.close_devices(); });
        } else {
            if (entry.user != User::none && !wait_while_tasks_end(*runtime) && !is_main) are_tasks_stranded = true;
            runtime->driver_jobs().hold_until(Clock::time_point::max());
            held.push_back(runtime);
        }
        wait_for_drivers(*runtime);
    }
    for (const std::shared_ptr<Runtime>& runtime : held)
        runtime->driver_jobs().hold_until(Clock::now() + time_for_static_objects);
}

void before_exit() {
    const OnShortage shortage(OnShortage::persist);
    Managers::get().once_at_exit(stop_drivers);
}

/// Not left to the first manager, which another thread may make while this one exits.
[[gnu::constructor]] void arm_exit_guard() {
    renew_exit_guard();
}

} // namespace

bool is_left_to_the_process(Runtime& runtime) {
    if (runtime.is_inherited()) return true;
    if (is_exiting_off_main_thread()) {
        wait_while_tasks_end(runtime);
        return true;
    }
    if (runtime.driver_jobs().is_held() && is_exiting())
        runtime.with_core([&](Core& /*core*/) { runtime.driver_jobs().resume(); });
    return false;
}

bool has_exit_stranded_tasks() {
    return are_tasks_stranded;
}

void renew_exit_guard() {
    call_at_exit(before_exit);
}

void guard_against_exit(const std::shared_ptr<Runtime>& runtime) {
    if (Managers::get().add(runtime) && !is_exiting())
        runtime->driver_jobs().hold_until(Clock::now() + time_for_kernels);
}

void finish_before_exit(const Runtime& runtime, const void* manager) {
    watch_this_thread_for_exit();
    User user = User::other_thread;
    if (is_main_thread()) user = is_on_this_stack(manager) ? User::main_thread_on_stack : User::main_thread;
    Managers::get().set_user(runtime, user);
}

} // namespace ceria::detail
