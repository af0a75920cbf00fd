#include "opencl/ExitShortcut.h"

#include <ceria/Error.h>

#include <cxxabi.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <optional>

namespace ceria::detail {

namespace {

constinit std::atomic<std::size_t> exit_shortcuts = 0;
constinit std::optional<int> exit_status;

/// The loader calls this after the program's exit handlers, and before it unloads a library that was loaded later than
/// Ceria. The priority makes it the last such function of a program that links Ceria statically.
[[gnu::destructor(101)]] void take_exit_shortcut() {
    if (exit_shortcuts == 0 || !exit_status) return;
    // The static objects of the libraries whose turn has not come.
    abi::__cxa_finalize(nullptr);
    std::cout.flush();
    std::clog.flush();
    std::wcout.flush();
    std::wclog.flush();
    fcloseall(); // In glibc this is the very flush that `exit` ends with.
    std::_Exit(*exit_status);
}

} // namespace

void ExitShortcut::prepare() {
    static std::once_flag are_registered;
    std::call_once(are_registered, [] {
        if (on_exit([](int status, void* /*argument*/) { exit_status = status; }, nullptr) != 0 ||
            pthread_atfork(nullptr, nullptr, [] { ++exit_shortcuts; }) != 0) {
            throw OutOfMemory("the process has no room for an exit handler");
        }
    });
}

ExitShortcut::ExitShortcut() {
    ++exit_shortcuts;
}

ExitShortcut::~ExitShortcut() {
    --exit_shortcuts;
}

} // namespace ceria::detail
