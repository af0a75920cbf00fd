#pragma once

#include "program/Api.h"

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace ceria::detail {

inline constexpr const char* fill_kernel_name = "fill_words";
/// Each of its tasks is one work-group of this size.
inline constexpr std::uint32_t fill_group = 128;

/// The source of that kernel, in a back end's language. It sets `count` words of `word` bytes to the start of
/// `pattern`.
inline std::string fill_source(Api api) {
    return fmt::format(R"({}
KERNEL void {}(GLOBAL uchar* to, ulong pattern, uint count, uint word) {{
    for (uint i = (uint)ITEM; i < count; i += {}) {{
        if (word == 8) ((GLOBAL ulong*)to)[i] = pattern;
        else if (word == 4) ((GLOBAL uint*)to)[i] = (uint)pattern;
        else if (word == 2) ((GLOBAL ushort*)to)[i] = (ushort)pattern;
        else to[i] = (uchar)pattern;
    }}
}})",
                       facts_of(api).preamble, fill_kernel_name, fill_group);
}

} // namespace ceria::detail
