#pragma once

#include "ScriptedDevice.h"

#include <ceria/ceria.h>

#include <cstddef>
#include <string>
#include <vector>

namespace ceria::test {

/// Which random programs to make.
struct Randomness {
    unsigned seed = 0;
    std::size_t tasks = 300;
    std::size_t longest_range = 96; ///< In words. Memory is a few times that, so ranges overlap in every way.
    bool has_failures = false;
};

/// The commands of random programs, for a scripted device.
std::vector<ScriptedKernel> random_program_kernels();

/// Registers those commands, each with a kernel and a CPU function.
void register_random_commands(TaskManager& manager);

/// Runs a random program through the manager and, one task at a time, through a plain loop. Returns the first
/// difference in bytes or errors, or nothing.
std::string compare_with_serial_run(TaskManager& manager, const Randomness& randomness);

} // namespace ceria::test
