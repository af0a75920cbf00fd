#include "support/Process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <gnu/lib-names.h>

#include <cstdlib>
#include <utility>

namespace ceria::detail {

namespace {

std::atomic<void (*)()> exit_handler{nullptr};

/// Set by this library's own `exit`, which calls the handler before the C library's is on the stack.
thread_local bool has_called_exit = false;

void call_exit_handler() {
    if (const auto handler = exit_handler.load(); handler != nullptr && is_exiting()) handler();
}

// These two are looked up once, since that takes the loader's lock, which a driver holds while it loads.

void* c_library_exit() {
    static void* const function = dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), "exit");
    return function;
}

/// The one that this library's stands in front of. If the C library is searched first, there is none after this one.
void* next_exit() {
    static void* const function = dlsym(RTLD_NEXT, "exit");
    return function != nullptr ? function : c_library_exit();
}

[[gnu::constructor]] void prepare_for_exit() {
    static_cast<void>(c_library_exit());
    static_cast<void>(next_exit());
    if (is_main_thread()) watch_this_thread_for_exit();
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
bool is_exiting() {
    struct Search {
        _Unwind_Ptr function;
        bool is_found = false;
    };
    const auto look_at = [](_Unwind_Context* frame, void* state) {
        Search& search = *static_cast<Search*>(state);
        search.is_found = _Unwind_GetRegionStart(frame) == search.function;
        return search.is_found ? _URC_END_OF_STACK : _URC_NO_REASON;
    };
    Search search{reinterpret_cast<_Unwind_Ptr>(c_library_exit()), has_called_exit};
    if (!search.is_found) _Unwind_Backtrace(look_at, &search);
    return search.is_found;
}

bool is_exiting_off_main_thread() {
    return !is_main_thread() && is_exiting();
}

void call_at_exit(void (*handler)()) {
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

/// Stands in front of the C library's. A compiler makes static objects as it goes, so those are destroyed before any
/// `atexit` handler runs, and nothing else tells of an `exit` on a thread that has never called Ceria.
extern "C" [[gnu::weak]] void exit(int status) noexcept { // NOLINT(readability-inconsistent-declaration-parameter-name)
    using namespace ceria::detail;
    has_called_exit = true;
    // The main thread's own objects go first, as when it leaves `main`.
    if (!is_main_thread()) call_exit_handler();
    reinterpret_cast<void (*)(int)>(next_exit())(status);
    __builtin_unreachable();
}
