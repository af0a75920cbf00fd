#pragma once

#include "Harness.h"
#include "peers/CeriaOnDevice.h"

#include <ceria/ceria.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

namespace bench {

inline constexpr const char* science_file = "bench_science.cl";

/// The commands of that file, numbered apart from those of bench.cl.
enum class Science : std::uint8_t {
    relax = 120,
    gather_faces,
    fill_ghosts,
    align_packed,
    align_pitched,
    push_pair,
    move_cell,
    block_factor,
    block_solve,
    block_update,
};

/// A contender that calls `step` so many times and then waits. Its cost is that of one step.
inline Contender in_steps(std::string name, Problem& problem, ceria::TaskManager& manager, std::size_t steps,
                          std::function<void()> step) {
    auto run = [&manager, steps, step = std::move(step)] {
        for (std::size_t i = 0; i < steps; ++i) step();
        manager.wait_all();
    };
    return {std::move(name), &problem, static_cast<double>(steps), std::move(run)};
}

/// What replays the tasks that `step` spawns.
inline std::function<void()> recorded(ceria::TaskManager& manager, const std::function<void()>& step) {
    return [recording = manager.record(step)] { recording.spawn(); };
}

} // namespace bench
