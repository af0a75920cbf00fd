// A program with its own ideas about signals, which runs kernels on a CPU device. See process_test.py.
//
// Usage: field_signals HABIT

#include <ceria/ceria.h>

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <exception>
#include <future>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using namespace ceria;
using namespace std::chrono_literals;

std::atomic<int> signals_heard = 0;

void hear(int /*signal*/) {
    ++signals_heard;
}

void say(std::string_view line) {
    if (write(STDOUT_FILENO, line.data(), line.size()) < 0) _exit(2);
}

void report_division(int /*signal*/, siginfo_t* info, void* /*context*/) {
    say(info->si_code == FPE_INTDIV ? "handled\n" : "handled another cause\n");
    _exit(0);
}

struct sigaction earlier_action;

/// As crash reporters do, it passes the signal on to the handler that it replaced.
void report_and_pass_on(int signal) {
    say("passed on\n");
    sigaction(signal, &earlier_action, nullptr);
    std::raise(signal);
}

void handle_division() {
    struct sigaction action {};
    action.sa_sigaction = report_division;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGFPE, &action, nullptr);
}

/// Every action but SIGFPE's, which is judged by its effects, and the thread's signal stack.
std::string signal_state() {
    // The C library adds this flag to every action that it sets, so an inherited one lacks it.
    constexpr int restorer = 0x04000000;
    std::string state;
    for (int signal = 1; signal < NSIG; ++signal) {
        struct sigaction action {};
        if (signal == SIGFPE || sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_DFL) continue;
        state += std::to_string(signal) + "=" + std::to_string(reinterpret_cast<std::uintptr_t>(action.sa_handler)) +
                 "/" + std::to_string(action.sa_flags & ~restorer) + " ";
    }
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    return state + "stack " + std::to_string(reinterpret_cast<std::uintptr_t>(stack.ss_sp));
}

void require_state(const std::string& wanted, const std::string& moment) {
    if (signal_state() != wanted) throw std::runtime_error(moment + ": " + signal_state() + ", not " + wanted);
}

void divide_in_kernel(TaskManager& manager, int command, std::size_t group = 1, int divisor = 0) {
    std::vector<int> x(group, 77);
    manager.create_task(command, divisor, inout(x)).NDrange({group}, {group}).spawn().wait();
}

/// Each command gets a program of its own.
void register_division(TaskManager& manager, int command) {
    manager.gpu_register_source(command,
                                "kernel void divide(int by, global int* x) { x[get_global_id(0)] /= by + N - N; }",
                                "divide", "-DN=" + std::to_string(command));
}

void keep_handlers(std::string_view habit) {
    static std::array<char, 16384> small_stack;
    const stack_t stack{.ss_sp = small_stack.data(), .ss_flags = 0, .ss_size = small_stack.size()};
    if (habit == "keep-stack") sigaltstack(&stack, nullptr);
    std::signal(SIGUSR1, hear);
    std::signal(SIGHUP, SIG_IGN);
    std::string wanted = signal_state();
    {
        TaskManager manager({.devices = "cpu"});
        static_cast<void>(manager.devices());
        require_state(wanted, "after finding devices");
        for (const int command : {0, 1}) {
            register_division(manager, command);
            manager.warm_up();
            require_state(wanted, "after a build");
            for (const std::size_t group : {1, 3}) {
                divide_in_kernel(manager, command, group, habit == "keep-no-zero" ? 1 : 0);
                require_state(wanted, "after a launch");
            }
            std::signal(SIGINT, hear);
            wanted = signal_state();
        }
    }
    require_state(wanted, "after the manager's end");
    std::raise(SIGUSR1);
    std::raise(SIGINT);
    std::printf("heard %d\n", signals_heard.load());
}

/// The devices are found on another thread, and the program does not wait for that.
void install_while_loading() {
    TaskManager manager({.devices = "cpu"});
    register_division(manager, 0);
    auto kernel = std::async(std::launch::async, [&] { divide_in_kernel(manager, 0); });
    std::this_thread::sleep_for(2ms);
    std::signal(SIGTERM, hear);
    kernel.get();
    std::printf("%s\n", std::signal(SIGTERM, SIG_DFL) == hear ? "kept" : "lost");
}

void divide_by_zero(std::string_view habit) {
    if (habit == "early-handler" || habit == "chain") handle_division();
    TaskManager manager({.devices = "cpu"});
    register_division(manager, 0);
    divide_in_kernel(manager, 0);
    if (habit == "late-handler") handle_division();
    if (habit == "chain") {
        sigaction(SIGFPE, nullptr, &earlier_action);
        std::signal(SIGFPE, report_and_pass_on);
    }
    divide_in_kernel(manager, 0);
    say("kernels survived\n");

    if (habit == "sent") std::raise(SIGFPE);
    const int zero = 0;
    int x = 77;
    if (habit != "sent") manager.create_task([](const int& by, int& x) { x /= by; }, in(zero), inout(x)).spawn().wait();
    say("no signal\n");
}

} // namespace

int main(int argc, char** argv) try {
    const std::string_view habit = argc > 1 ? argv[1] : "";
    if (habit.starts_with("keep")) {
        keep_handlers(habit);
    } else if (habit == "while-loading") {
        install_while_loading();
    } else {
        divide_by_zero(habit);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
