// Compares a random program that replays its tasks with the same one that spawns them again.
//
// A `Program` has `play(bench, seed, replays)`, which returns its words, its failures and its count of tasks.

#pragma once

#include "Catch.h"
#include "Workshop.h"

#include <cstdint>

namespace ceria::test {

template <class Program>
void rehearse_on_scripted_devices(std::uint64_t programs) {
    for (unsigned seed = 0; seed < programs; ++seed) {
        CAPTURE(seed);
        const auto [words, failures, tasks] = Program().play(Bench::scripted, seed, true);
        const auto [due_words, due_failures, due_tasks] = Program().play(Bench::scripted, seed, false);
        REQUIRE(failures == due_failures);
        REQUIRE((words == due_words));
        REQUIRE(tasks == due_tasks);
    }
}

template <class Program>
void rehearse_on(Bench bench, unsigned programs) {
    for (unsigned seed = 0; seed < programs; ++seed) {
        CAPTURE(seed);
        REQUIRE((Program().play(bench, seed, true) == Program().play(bench, seed, false)));
    }
}

} // namespace ceria::test
