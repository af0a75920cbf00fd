#pragma once

#include "program/TempFolder.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <iterator>
#include <string>

namespace ceria::test {

/// What the process writes to standard error during `action`, which must not throw.
inline std::string standard_error_of(const std::function<void()>& action) {
    const TempFolder folder;
    const std::filesystem::path file = folder.write("errors", "");
    const int saved = dup(STDERR_FILENO);
    const int capture = open(file.c_str(), O_WRONLY);
    dup2(capture, STDERR_FILENO);
    action();
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(capture);
    std::ifstream errors(file);
    return {std::istreambuf_iterator<char>(errors), {}};
}

} // namespace ceria::test
