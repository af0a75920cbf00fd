#include "schedule/WorkGroups.h"

#include "schedule/ArgumentChecks.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <string>

namespace ceria::detail {

namespace {

/// The same on every device, so that a kernel that depends on its group size gives one answer.
constexpr std::size_t chosen_group_size = 256;
constexpr std::size_t warp = 32;
/// Past these a driver may refuse a launch, whatever it reports.
constexpr std::size_t sure_groups_across = INT32_MAX;
constexpr std::size_t sure_groups_down = UINT16_MAX;

/// The largest divisor of `size` up to `limit`, and a whole number of warps if there is such a one.
std::size_t choose_divisor(std::size_t size, std::size_t limit) {
    limit = std::min(size, limit);
    for (std::size_t divisor = limit / warp * warp; divisor != 0; divisor -= warp) {
        if (size % divisor == 0) return divisor;
    }
    while (limit > 1 && size % limit != 0) --limit;
    return std::max<std::size_t>(limit, 1);
}

std::string text_of(const std::array<std::size_t, 3>& sizes, std::size_t dimensions) {
    return fmt::format("{{{}}}", fmt::join(std::span(sizes).first(dimensions), ", "));
}

void check_local(const Task& task, const std::array<std::size_t, 3>& local, const DeviceLimits& limits) {
    for (std::size_t d = 0; d < local.size(); ++d) {
        if (local[d] > limits.max_local[d]) {
            refuse_arguments(task, fmt::format("its local size is {} in dimension {}, but the device allows {}",
                                               local[d], d, limits.max_local[d]));
        }
    }
    if (const std::size_t items = local[0] * local[1] * local[2]; items > limits.max_group_size) {
        refuse_arguments(
            task, fmt::format("its work-groups have {} items, but the device allows {}", items, limits.max_group_size));
    }
}

void check_required(const Task& task, const std::array<std::size_t, 3>& required) {
    const auto require = [&](bool holds, const char* what, const Extent& extent) {
        if (holds) return;
        refuse_arguments(task, fmt::format("its {} size is {}, but the kernel requires work-groups of {}", what,
                                           text_of(extent.sizes, std::max<std::size_t>(extent.dimensions, 1)),
                                           text_of(required, 3)));
    };
    require(task.local.dimensions == 0 || task.local.sizes == required, "local", task.local);
    for (std::size_t d = 0; d < required.size(); ++d)
        require(task.global.sizes[d] % required[d] == 0, "global", task.global);
}

} // namespace

LaunchShape choose_shape(const Task& task, const Signature& signature, const DeviceLimits& limits) {
    LaunchShape shape{task.global.sizes, {1, 1, 1}, std::max<std::uint32_t>(task.global.dimensions, 1)};
    const bool is_required = signature.required_local[0] != 0;
    if (is_required || task.local.dimensions != 0) {
        if (is_required) check_required(task, signature.required_local);
        const std::array<std::size_t, 3>& local = is_required ? signature.required_local : task.local.sizes;
        check_local(task, local, limits);
        for (std::size_t d = 0; d < local.size(); ++d) shape.local[d] = static_cast<std::uint32_t>(local[d]);
        return shape;
    }

    std::size_t room = std::min(chosen_group_size, signature.max_group_size);
    for (std::size_t d = 0; d < shape.local.size(); ++d) {
        shape.local[d] =
            static_cast<std::uint32_t>(choose_divisor(shape.global[d], std::min(room, limits.max_local[d])));
        room /= shape.local[d];
    }
    return shape;
}

bool check_local_memory(const Task& task, const Signature& signature, const DeviceLimits& limits) {
    std::uint64_t bytes = 0;
    std::uint64_t padding = 0;
    for (const Access& access : task.has_locals ? task.arguments() : std::span<const Access>()) {
        if (access.mode != Mode::local) continue;
        bytes += access.bytes;
        padding += widest_alignment;
    }
    // NVIDIA 580 reports one byte for a kernel that declares none.
    if (signature.local_bytes > 1) bytes += signature.local_bytes;
    if (bytes > limits.local_memory) {
        refuse_arguments(
            task, fmt::format("it needs {} bytes of local memory, but the device has {}", bytes, limits.local_memory));
    }
    return bytes + padding > limits.local_memory;
}

bool has_unsure_grid(const LaunchShape& shape) {
    return shape.global[0] > sure_groups_across * shape.local[0] ||
           shape.global[1] > sure_groups_down * shape.local[1] || shape.global[2] > sure_groups_down * shape.local[2];
}

} // namespace ceria::detail
