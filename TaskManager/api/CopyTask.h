#pragma once

#include "api/Runtime.h"

namespace ceria::detail {

/// The work of `create_copy`: a task of a command of Ceria's own, which copies words as wide as the elements allow.
Task& create_copy(Runtime& runtime, const Argument& from, const Argument& to, const Argument* count, const char* file,
                  int line);

} // namespace ceria::detail
