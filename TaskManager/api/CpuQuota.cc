#include "api/CpuQuota.h"

#include "support/ControlGroups.h"

#include <algorithm>
#include <climits>
#include <cstdint>

namespace ceria::detail {

namespace {

namespace fs = std::filesystem;

/// A group with no limit has "max" or -1 for its quota.
std::optional<unsigned> quota_of(const fs::path& group, bool is_unified) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (is_unified) {
        open_kernel_file(group / "cpu.max") >> quota >> period;
    } else {
        open_kernel_file(group / "cpu.cfs_quota_us") >> quota;
        open_kernel_file(group / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) return std::nullopt;
    return static_cast<unsigned>(std::min<std::int64_t>((quota - 1) / period + 1, UINT_MAX));
}

} // namespace

std::optional<unsigned> cpu_quota(const fs::path& root) {
    std::optional<unsigned> least;
    for_each_control_group(root, "cpu", [&](const fs::path& group, bool is_unified) {
        if (const auto quota = quota_of(group, is_unified)) least = std::min(*quota, least.value_or(UINT_MAX));
    });
    return least;
}

} // namespace ceria::detail
