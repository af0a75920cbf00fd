#pragma once

#include "Program.h"

#include <string>

namespace ceria::model {

/// A line for each step. `s1[4+8]` is 8 words of store 1 from word 4, and `s1[4+2x8 ld 16 col 4]` is a tile.
std::string to_string(const Program& program);

} // namespace ceria::model
