#pragma once

#include "Gate.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>

namespace ceria::test {

/// Runs `program` in a forked child. Returns what it wrote to standard error, followed by "aborted", "hung", "signal N"
/// or "exit N" unless it ended well. An exception that leaves it counts as its last words.
inline std::string last_words_of(const std::function<void()>& program) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) throw std::runtime_error("there is no pipe to be had");
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
        for (const int caught_by_catch2 : {SIGABRT, SIGSEGV, SIGFPE}) std::signal(caught_by_catch2, SIG_DFL);
        const rlimit no_core{0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        alarm(patience.count());
        dup2(ends[1], STDERR_FILENO);
        try {
            program();
        } catch (const std::exception& error) {
            std::fputs(error.what(), stderr);
        }
        _exit(0);
    }
    close(ends[1]);
    std::string text;
    for (char letter = 0; read(ends[0], &letter, 1) == 1;) text += letter;
    close(ends[0]);
    int status = 0;
    waitpid(child, &status, 0);
    if (!WIFSIGNALED(status)) return text + (status == 0 ? "" : "exit " + std::to_string(WEXITSTATUS(status)));
    const int signal = WTERMSIG(status);
    return text + (signal == SIGABRT ? "aborted" : signal == SIGALRM ? "hung" : "signal " + std::to_string(signal));
}

/// A check inside such a child, where Catch2's would be lost.
inline void insist(bool holds, const std::string& what) {
    if (!holds) throw std::logic_error("not so: " + what);
}

} // namespace ceria::test
