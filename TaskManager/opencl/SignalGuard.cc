#include "opencl/SignalGuard.h"

#include "opencl/DivisionFilter.h"
#include "opencl/Quirks.h"

#include <dlfcn.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string_view>

namespace ceria::detail {

namespace {

/// Drivers leave the real-time signals alone.
constexpr int standard_signals = 32;
constexpr std::chrono::milliseconds watch_interval(1);

struct sigaction action_of(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    return action;
}

/// The path of the library that holds the handler. Empty for the default and for an ignored signal.
std::string_view library_of(const struct sigaction& action) {
    Dl_info place{};
    return dladdr(reinterpret_cast<void*>(action.sa_handler), &place) != 0 ? place.dli_fname : "";
}

/// The actions that the program wants, which are tracked while there is a guard.
class ProgramActions {
public:
    void begin_guard() {
        const std::lock_guard lock(mutex_);
        if (guards_++ != 0) return;
        for (int signal = 1; signal < standard_signals; ++signal) wanted_[signal] = action_of(signal);
    }

    void end_guard() {
        const std::lock_guard lock(mutex_);
        restore_all();
        --guards_;
    }

    void review() {
        const std::lock_guard lock(mutex_);
        guards_ != 0 ? restore_all() : install_division_filter(action_of(SIGFPE));
    }

private:
    void restore_all() {
        for (int signal = 1; signal < standard_signals; ++signal) restore(signal);
        install_division_filter(wanted_[SIGFPE]);
        restore(SIGFPE); // Takes note of the filter.
    }

    void restore(int signal) {
        struct sigaction found = action_of(signal);
        if (!is_drivers(signal, found)) {
            wanted_[signal] = found;
            return;
        }
        // Either side may install another one between the look and this exchange.
        sigaction(signal, &wanted_[signal], &found);
        if (!is_drivers(signal, found)) {
            wanted_[signal] = found;
            sigaction(signal, &found, nullptr);
        } else if (signal == SIGFPE && library_of(found).find("/libpocl") != std::string_view::npos) {
            set_kernel_division_handler(found);
        }
    }

    /// A driver's handler that was there before the guards is the program's choice.
    [[nodiscard]] bool is_drivers(int signal, const struct sigaction& found) const {
        return found.sa_handler != wanted_[signal].sa_handler && installs_signal_handlers(library_of(found));
    }

    std::mutex mutex_;
    std::size_t guards_ = 0;
    std::array<struct sigaction, standard_signals> wanted_{};
};

constinit ProgramActions program_actions;

void watch_signals(const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, watch_interval, [&] { return stop.stop_requested(); }))
        program_actions.review();
}

} // namespace

SignalGuard::SignalGuard() {
    sigaltstack(nullptr, &stack_);
    program_actions.begin_guard();
    try {
        watcher_ = std::jthread(watch_signals);
    } catch (const std::exception&) {
        // The handlers then come back only when the guard ends.
    }
}

SignalGuard::~SignalGuard() {
    watcher_.request_stop();
    if (watcher_.joinable()) watcher_.join();
    program_actions.end_guard();
    if (std::this_thread::get_id() == thread_) sigaltstack(&stack_, nullptr);
}

void shield_kernel_division() {
    if (lacks_division_filter(action_of(SIGFPE))) program_actions.review();
}

} // namespace ceria::detail
