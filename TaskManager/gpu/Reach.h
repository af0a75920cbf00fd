#pragma once

// Which bytes of a device's arenas a command may touch.

#include "gpu/TaskList.h"

#include <cstddef>
#include <functional>

namespace ceria::detail {

struct Reach {
    DeviceAddress begin;
    DeviceAddress end;
    bool writes = false;

    [[nodiscard]] bool meets(const Reach& other) const { return begin < other.end && other.begin < end; }
};

/// Gives the operands of each launch the most bytes that any of its tasks has there. Call it before the list is
/// planned. Without it, the ranges of such a launch are taken to reach the ends of their arenas.
void measure_launches(TaskList& list);

/// Visits at least the bytes that one step of a command reads or writes, but for those of its images. A launch has all
/// of its own in its first step.
void for_each_reach(const CommandGraph& graph, const Command& command, std::size_t step,
                    const std::function<void(const Reach&)>& visit);

} // namespace ceria::detail
