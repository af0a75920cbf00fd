#include "memory/HostMemory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <locale>
#include <string>

namespace ceria::detail {

namespace {

/// A group with no limit has "max" there, or a number beyond any machine's memory.
std::uint64_t memory_limit_in(const std::filesystem::path& file) {
    std::ifstream stream(file);
    stream.imbue(std::locale::classic());
    std::uint64_t limit = 0;
    return stream >> limit ? limit : UINT64_MAX;
}

} // namespace

std::uint64_t usable_host_memory(const std::filesystem::path& root) {
    auto least = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    std::ifstream groups(root / "proc/self/cgroup");
    std::string controllers;
    std::string path;
    for (std::string id;
         std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
        if (!controllers.empty() && ("," + controllers + ",").find(",memory,") == std::string::npos) continue;
        const char* const file = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
        // Every group above it limits it too. In a container only the last of them may be mounted, at the top.
        for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
            least = std::min(least, memory_limit_in(root / "sys/fs/cgroup" / controllers / group / file));
            if (group.empty()) break;
        }
    }
    return least;
}

} // namespace ceria::detail
