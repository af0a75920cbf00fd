#include "program/BuildInputs.h"

#include <fmt/core.h>

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

namespace ceria::detail {
namespace {

/// Unlike the time of modification, the time of the last change is one that no copy or archive sets back.
std::string state_of_file(const std::string& file) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0) return {};
    return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string state_of_variable(const std::string& name) {
    const char* const value = std::getenv(name.c_str());
    return value == nullptr ? "" : value;
}

} // namespace

void BuildInputs::add_file(const std::filesystem::path& file) {
    if (!files.contains(file)) files.emplace(file, state_of_file(file));
}

void BuildInputs::add_variable(const std::string& name) {
    variables.emplace(name, state_of_variable(name));
}

bool BuildInputs::are_unchanged() const {
    return std::ranges::all_of(files, [](const auto& one) { return state_of_file(one.first) == one.second; }) &&
           std::ranges::all_of(variables, [](const auto& one) { return state_of_variable(one.first) == one.second; });
}

} // namespace ceria::detail
