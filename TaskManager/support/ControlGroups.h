#pragma once

#include <filesystem>
#include <fstream>
#include <locale>
#include <string>

namespace ceria::detail {

/// Opens a file of the kernel's, whose numbers do not follow the program's locale.
inline std::ifstream open_kernel_file(const std::filesystem::path& file) {
    std::ifstream stream(file);
    stream.imbue(std::locale::classic());
    return stream;
}

/// Calls `visit(folder, is_unified)` for each control group in which a controller, such as "cpu", may limit the
/// process. Both versions of them are read, and `is_unified` means the second. `root` stands for `/`.
template <class Visit>
void for_each_control_group(const std::filesystem::path& root, const std::string& controller, Visit visit) {
    std::ifstream groups = open_kernel_file(root / "proc/self/cgroup");
    const std::string wanted = "," + controller + ",";
    std::string controllers;
    std::string path;
    for (std::string id;
         std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
        if (!controllers.empty() && ("," + controllers + ",").find(wanted) == std::string::npos) continue;
        // Every group above it limits it too. In a container only the last of them may be mounted, at the top.
        for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
            visit(root / "sys/fs/cgroup" / controllers / group, controllers.empty());
            if (group.empty()) break;
        }
    }
}

} // namespace ceria::detail
