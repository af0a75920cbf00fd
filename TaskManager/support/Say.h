#pragma once

#include <cstdio>
#include <string>

namespace ceria::detail {

/// Writes a line to standard error in the library's name. It is one write, so that no other thread's text splits it.
inline void say(const std::string& message) {
    std::fputs(("ceria: " + message + "\n").c_str(), stderr);
}

} // namespace ceria::detail
