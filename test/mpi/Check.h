#pragma once

#include <ceria/mpi.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

// Catch2 would let a rank that has failed go on to wait for the others, so a failed check here ends the job.

namespace test {

/// What is being tested, for the message.
inline std::string subject;

inline void check(bool holds, std::string_view what = {}, const char* file = __builtin_FILE(),
                  int line = __builtin_LINE()) {
    if (holds) return;
    std::fprintf(stderr, "%s:%d: FAILED: %s: %s\n", file, line, subject.c_str(), std::string(what).c_str());
    MPI_Abort(MPI_COMM_WORLD, 70);
}

/// Checks that the call throws an `Expected` with `text` in its message, and returns that.
template <class Expected, class Call>
Expected check_throws(std::string_view text, Call call, const char* file = __builtin_FILE(),
                      int line = __builtin_LINE()) {
    try {
        static_cast<void>(call());
    } catch (const Expected& error) {
        check(std::string_view(error.what()).find(text) != std::string_view::npos, error.what(), file, line);
        return error;
    }
    check(false, "nothing was thrown", file, line);
    std::abort();
}

/// Runs random programs on every rank, and compares each with a serial interpreter.
void run_model(std::uint64_t first_seed, std::uint64_t programs, bool uses_device);

/// Runs the cases that suit the number of ranks, and whose names have that word in them.
void run_cases(std::string_view word);
void run_kernel_forms();
void move_over_2_gib();

/// Starts and ends MPI in one of the ways that library_test.py names, and returns the status for `main`.
int end_in(std::string_view way);

} // namespace test
