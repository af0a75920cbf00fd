#pragma once

#include <filesystem>
#include <optional>

namespace ceria::detail {

/// The cores' worth of time that the process's control groups allow it, rounded up, if they set a limit. Both versions
/// of them are read, where `root` stands for `/`.
std::optional<unsigned> cpu_quota(const std::filesystem::path& root = "/");

} // namespace ceria::detail
