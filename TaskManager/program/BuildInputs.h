#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace ceria::detail {

/// What a compiler read besides the source and its options, and the state that each was in. A kept build is good only
/// while all are unchanged. Add them before the compiler runs, so that a change meanwhile counts as one.
struct BuildInputs {
    std::map<std::string, std::string> files;
    std::map<std::string, std::string> variables;

    /// It need not exist. A folder changes when it gains or loses a file.
    void add_file(const std::filesystem::path& file);
    /// One of the environment.
    void add_variable(const std::string& name);

    [[nodiscard]] bool are_unchanged() const;
};

} // namespace ceria::detail
