#pragma once

// Which bytes of a device's arenas a command may touch.

#include "gpu/CommandGraph.h"

#include <cstddef>
#include <functional>

namespace ceria::detail {

struct Reach {
    DeviceAddress begin;
    DeviceAddress end;
    bool writes = false;

    [[nodiscard]] bool meets(const Reach& other) const { return begin < other.end && other.begin < end; }
};

/// Visits at least the bytes that one step of a command reads or writes, but for those of its images. A launch has all
/// of its own in its first step. Unless all its tasks are measured, its ranges count up to the ends of their arenas.
void for_each_reach(const CommandGraph& graph, const Command& command, std::size_t step,
                    const std::function<void(const Reach&)>& visit);

} // namespace ceria::detail
