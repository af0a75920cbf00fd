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

/// The same for `copy_box`, which goes between two pitched boxes of one shape. Its sizes are packed, so that the task
/// has few arguments. `shape` has the count of words, the rows and the words in a row; `arrays` has the rows in a plane
/// and the words in a row of the target's array and then of the source's. The count has 32 bits, and the others 16.
inline std::string box_copy_source(std::string_view word, Api api) {
    return fmt::format(R"({0}
KERNEL void copy_box(GLOBAL const {1}* from, GLOBAL {1}* to, ulong shape, ulong arrays) {{
    if (ITEM >= shape >> 32) return;
    const uint cols = (ushort)shape, rows = (ushort)(shape >> 16);
    const uint line = (uint)ITEM / cols, x = (uint)ITEM - line * cols, z = line / rows, y = line - z * rows;
    to[(z * (arrays >> 48) + y) * (ushort)(arrays >> 32) + x] =
        from[(z * (arrays >> 16 & 0xFFFF) + y) * (ushort)arrays + x];
}})",
                       facts_of(api).preamble, word);
}

} // namespace ceria::detail
