#pragma once

#include "program/Api.h"

#include <fmt/core.h>

#include <string>

namespace ceria::detail {

/// The source of the kernel `pack`, in that back end's language. It copies `count` words of `word` bytes between two
/// layouts of one tile or box. One kernel serves all sizes of word, so that all packing can share a launch.
inline std::string pack_source(Api api) {
    return fmt::format(R"({}
KERNEL void pack(GLOBAL uchar* to, GLOBAL const uchar* from, ulong count, ulong cols, uint rows, uint word,
                 ulong to_pitch, ulong to_plane_pitch, ulong from_pitch, ulong from_plane_pitch) {{
    if (ITEM >= count) return;
    const ulong line = ITEM / cols, x = (ITEM - line * cols) * word;
    const uint z = (uint)line / rows, y = (uint)line - z * rows;
    GLOBAL uchar* const target = to + z * to_plane_pitch + y * to_pitch + x;
    GLOBAL const uchar* const source = from + z * from_plane_pitch + y * from_pitch + x;
    if (word == 8) *(GLOBAL ulong*)target = *(GLOBAL const ulong*)source;
    else if (word == 4) *(GLOBAL uint*)target = *(GLOBAL const uint*)source;
    else if (word == 2) *(GLOBAL ushort*)target = *(GLOBAL const ushort*)source;
    else *target = *source;
}})",
                       facts_of(api).preamble);
}

} // namespace ceria::detail
