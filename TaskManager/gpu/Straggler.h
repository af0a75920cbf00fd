#pragma once

#include "gpu/Command.h"
#include "memory/Copy.h"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <vector>

namespace ceria::detail {

struct KernelTime;
struct Task;

/// A long and narrow kernel that neither its own list nor later ones wait for. It starts once that list's kernels have
/// ended, on a side queue, and has an answer of its own, which comes after the list's. No task follows it in a list.
struct Straggler { // NOLINT(bugprone-exception-escape): as for its launch
    std::uint16_t device = 0;
    command::Launch launch; ///< Of one task, and with no table.

    // The answer.
    std::exception_ptr error;
    /// The device's thread has other work, and so sees its start and its end late. Its time lies between these two.
    float least_seconds = 0;
    float most_seconds = 0;

    // For Core only.
    Task* task = nullptr;
    std::vector<Copy*> pins;
    KernelTime* time = nullptr;
    std::size_t bytes_a_group = 0;
};

} // namespace ceria::detail
