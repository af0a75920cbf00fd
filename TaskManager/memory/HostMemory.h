#pragma once

#include <cstdint>
#include <filesystem>

namespace ceria::detail {

/// The bytes of RAM that the process may use: the machine's, or the limit of its control groups if that is less. Both
/// versions of them are read, where `root` stands for `/`.
std::uint64_t usable_host_memory(const std::filesystem::path& root = "/");

} // namespace ceria::detail
