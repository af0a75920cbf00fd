#pragma once

#include "program/Api.h"

#include <fmt/core.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace ceria::detail {

/// The places of a copy's arguments. It has `count` elements of `words` words.
struct CopyArgument {
    static constexpr std::size_t from = 0;
    static constexpr std::size_t to = 1;
    static constexpr std::size_t count = 2;
};

/// The ND-range is a multiple of this, so that copies of all sizes have one work-group and share a launch.
inline constexpr std::size_t copy_group = 256;

/// The source of the kernel `copy`, in that back end's language. `word` is OpenCL's name of an integer type.
inline std::string copy_source(std::string_view word, Api api) {
    return fmt::format(R"({0}
KERNEL void copy(GLOBAL const {1}* from, GLOBAL {1}* to, ulong count, ulong words) {{
    if (ITEM < count * words) to[ITEM] = from[ITEM];
}})",
                       facts_of(api).preamble, word);
}

/// The same for `copy_box`, which goes between two pitched boxes of one shape. Its distances count words.
inline std::string box_copy_source(std::string_view word, Api api) {
    return fmt::format(R"({0}
KERNEL void copy_box(GLOBAL const {1}* from, GLOBAL {1}* to, uint count, uint cols, uint rows,
                     ulong from_ld, ulong from_plane_ld, ulong to_ld, ulong to_plane_ld) {{
    if (ITEM >= count) return;
    const uint line = (uint)ITEM / cols, x = (uint)ITEM - line * cols, z = line / rows, y = line - z * rows;
    to[z * to_plane_ld + y * to_ld + x] = from[z * from_plane_ld + y * from_ld + x];
}})",
                       facts_of(api).preamble, word);
}

} // namespace ceria::detail
