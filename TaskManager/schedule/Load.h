#pragma once

#include "gpu/Device.h"

#include <algorithm>
#include <cstdint>

namespace ceria::detail {

/// What a kernel or a replay has taken on one device, for a **wave**: as many work-groups as that runs at once. The
/// `Pacer` keeps it.
struct KernelTime {
    float seconds = 0;
    float earlier_seconds = 0;  ///< The measurement before that one.
    float long_group_bytes = 0; ///< As in `DeviceLimits`, once `Stragglers` has measured it.
    bool has_run = false;
    bool is_measured = false;
    std::uint32_t share = 0; ///< Its place in the last list that had it.
    std::uint64_t list = 0;
};

/// What one task asks of a device.
struct Load {
    KernelTime* time = nullptr;
    float waves = 1;
};

/// Of a launch that is shared with no other task, and so runs beside a few at most.
inline constexpr float waves_of_a_launch = 1.0F / (side_queues + 1);

inline float waves_in(const LaunchShape& shape, const DeviceLimits& limits) {
    constexpr float items_a_compute_unit = 2048;
    if (limits.groups_at_once == 0) return 1;
    const auto items = static_cast<float>(shape.items());
    const float by_groups = items / static_cast<float>(shape.group_size() * limits.groups_at_once);
    if (limits.compute_units == 0) return by_groups;
    return std::max(by_groups, items / (items_a_compute_unit * static_cast<float>(limits.compute_units)));
}

} // namespace ceria::detail
