#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ceria::detail {

/// Runs a program, with no shell, and waits for it. It has no input, `log` takes all that it prints, and `settings`
/// replace those variables of its environment. Throws `std::system_error` if it cannot be started.
///
/// Returns whether it is known to have failed. That is never so in a process that ignores SIGCHLD, or whose own code
/// collects the child first, so the caller must also look for the program's result.
[[nodiscard]] bool child_fails(const std::vector<std::string>& command,
                               const std::map<std::string, std::string>& settings, const std::filesystem::path& log);

} // namespace ceria::detail
