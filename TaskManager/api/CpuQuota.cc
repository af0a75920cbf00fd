#include "api/CpuQuota.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <locale>
#include <string>

namespace ceria::detail {

namespace {

namespace fs = std::filesystem;

std::ifstream open(const fs::path& file) {
    std::ifstream stream(file);
    stream.imbue(std::locale::classic());
    return stream;
}

/// A group with no limit has "max" or -1 for its quota.
std::optional<unsigned> quota_of(const fs::path& group, bool is_unified) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (is_unified) {
        open(group / "cpu.max") >> quota >> period;
    } else {
        open(group / "cpu.cfs_quota_us") >> quota;
        open(group / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) return std::nullopt;
    return static_cast<unsigned>(std::min<std::int64_t>((quota - 1) / period + 1, UINT_MAX));
}

} // namespace

std::optional<unsigned> cpu_quota(const fs::path& root) {
    std::optional<unsigned> least;
    std::ifstream groups = open(root / "proc/self/cgroup");
    std::string controllers;
    std::string path;
    for (std::string id;
         std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
        if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
        // Every group above it limits it too. In a container only the last of them may be mounted, at the top.
        for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
            const std::optional<unsigned> quota =
                quota_of(root / "sys/fs/cgroup" / controllers / group, controllers.empty());
            if (quota) least = std::min(*quota, least.value_or(UINT_MAX));
            if (group.empty()) break;
        }
    }
    return least;
}

} // namespace ceria::detail
