#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace example {

/// An input as messages name it: "standard input" for "-".
std::string input_name(const std::filesystem::path& path);

/// All of a file, or of standard input for "-". Throws `std::system_error`, which names the file, also if it has over
/// `most` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t most = SIZE_MAX);

/// Throws `std::runtime_error` if the path is a directory or lies in none, so that a long run need not end that way.
void check_output(const std::filesystem::path& path);

/// Makes or replaces a file, which appears whole or not at all. A device or a pipe is written as it is. Throws
/// `std::system_error`, which names the file.
void write_file(const std::filesystem::path& path, std::string_view bytes);

} // namespace example
