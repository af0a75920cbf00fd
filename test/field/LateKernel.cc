// Ends with the status 7 and unflushed output, while a kernel that has timed out runs on. See process_test.py.
//
// Usage: field_late_kernel return|exit|thread|fork FILE

#include <ceria/ceria.h>

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string_view>
#include <thread>

namespace {

std::ofstream file;

constexpr const char* source = "kernel void spin(volatile global uint* x) { while (x[1] == 0) ++x[0]; }";

/// The child has the driver's record of a running kernel, but not the thread that runs it. Ends with its status.
[[noreturn]] void exit_in_forked_child(ceria::TaskManager& manager) {
    std::array<unsigned, 2> x{0, 1};
    manager.create_task(0, ceria::inout(x)).no_NDrange().spawn().wait();
    x[1] = 0;
    manager.create_task(0, ceria::inout(x)).no_NDrange().spawn();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        std::exit(7);
    }
    int status = 0;
    waitpid(child, &status, 0);
    std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
    if (argc != 3) return 2;
    const std::string_view way = argv[1];
    std::ios::sync_with_stdio(false);
    ceria::TaskManager manager({.devices = "cpu"});
    manager.gpu_register_source(0, source, "spin");
    if (way == "fork") exit_in_forked_child(manager);

    std::array<unsigned, 2> x{};
    try {
        manager.create_task(0, ceria::inout(x)).no_NDrange().set_timeout(std::chrono::milliseconds(100)).spawn().wait();
    } catch (const ceria::Timeout&) {
        alarm(20);
        file.open(argv[2]);
        file << "file\n";
        std::cout << "stream\n";
        std::printf("stdio\n");
    }
    if (way == "exit") std::exit(7);
    if (way == "thread") std::thread([] { std::exit(7); }).join();
    return 7;
}
