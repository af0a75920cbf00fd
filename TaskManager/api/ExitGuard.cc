#include "api/ExitGuard.h"

#include "api/Runtime.h"

#include <unistd.h>

#include <thread>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

using namespace std::chrono_literals;

/// Host tasks that stand still for this long may be waiting for a static destructor, or for input that never comes.
constexpr Clock::duration patience = 1s;

void finish(Runtime& runtime) {
    std::uint64_t ended = 0;
    for (Clock::time_point progress = Clock::now(); Clock::now() - progress < patience;) {
        bool is_idle = false;
        runtime.with_core([&](Core& core) {
            is_idle = core.is_idle();
            const bool has_moved = std::exchange(ended, core.tasks_ended()) != core.tasks_ended();
            if (has_moved || core.has_busy_device() || runtime.is_preparing()) progress = Clock::now();
        });
        if (is_idle) return;
        std::this_thread::sleep_for(1ms);
    }
}

thread_local bool is_exiting = false;

/// `exit` destroys the calling thread's objects before those with static storage.
struct ExitGuard {
    ExitGuard() = default;
    ExitGuard(const ExitGuard&) = delete;
    ExitGuard& operator=(const ExitGuard&) = delete;
    ~ExitGuard() { // NOLINT(bugprone-exception-escape): only exhausted memory can throw here
        is_exiting = true;
        // A forked child has none of the workers.
        if (getpid() != process) return;
        for (const std::weak_ptr<Runtime>& runtime : runtimes) {
            if (const std::shared_ptr<Runtime> alive = runtime.lock()) finish(*alive);
        }
    }

    pid_t process = getpid();
    std::vector<std::weak_ptr<Runtime>> runtimes;
};

} // namespace

void finish_before_exit(const std::shared_ptr<Runtime>& runtime) {
    if (gettid() != getpid() || is_exiting) return;
    thread_local ExitGuard guard;
    std::erase_if(guard.runtimes, [&](const auto& known) { return known.expired() || known.lock() == runtime; });
    guard.runtimes.emplace_back(runtime);
}

} // namespace ceria::detail
