#pragma once

#include "program/Api.h"

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace ceria::detail {

/// The source of the kernel `copy`, in that back end's language. `word` is OpenCL's name of an integer type.
inline std::string copy_source(std::string_view word, Api api) {
    return fmt::format(R"({0}
KERNEL void copy(GLOBAL const {1}* from, GLOBAL {1}* to, ulong count) {{
    if (ITEM < count) to[ITEM] = from[ITEM];
}})",
                       facts_of(api).preamble, word);
}

} // namespace ceria::detail
