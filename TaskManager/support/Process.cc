#include "support/Process.h"

#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <cstdlib>
#include <utility>

namespace ceria::detail {

namespace {

std::atomic<void (*)()> exit_handler{nullptr};

void call_exit_handler() {
    if (const auto handler = exit_handler.load(); handler != nullptr && is_exiting_off_main_thread()) handler();
}

} // namespace

Birthplace::Birthplace() : forks_at_birth_(forks_) {
    [[maybe_unused]] static const int is_counting = pthread_atfork(nullptr, nullptr, [] { ++forks_; });
}

bool is_main_thread() {
    return gettid() == getpid();
}

/// It looks at the stack. An `atexit` handler would not do, since static objects made after it are destroyed before
/// it runs.
bool is_exiting_off_main_thread() {
    const auto look_at = [](_Unwind_Context* frame, void* is_found) {
        if (_Unwind_GetRegionStart(frame) != reinterpret_cast<_Unwind_Ptr>(&std::exit)) return _URC_NO_REASON;
        *static_cast<bool*>(is_found) = true;
        return _URC_END_OF_STACK;
    };
    bool is_found = false;
    if (!is_main_thread()) _Unwind_Backtrace(look_at, &is_found);
    return is_found;
}

void call_at_exit_off_main_thread(void (*handler)()) {
    // Each entry takes memory for good, and a driver makes its objects during its first few builds.
    static std::atomic<int> entries_left{64};
    exit_handler = handler;
    if (entries_left > 0 && entries_left-- > 0) std::atexit(call_exit_handler);
}

void watch_this_thread_for_exit() {
    // `exit` destroys the calling thread's objects before those with static storage.
    struct Sentinel {
        ~Sentinel() { call_exit_handler(); }
    };
    thread_local const Sentinel sentinel;
}

void abandon(std::shared_ptr<void> remains) {
    struct Remains {
        std::shared_ptr<void> held;
        Remains* next;
    };
    // Reachable, so that leak checkers take it as meant.
    static std::atomic<Remains*> all{nullptr};
    auto* const last = new Remains{std::move(remains), nullptr};
    last->next = all.exchange(last);
}

} // namespace ceria::detail
