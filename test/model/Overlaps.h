#pragma once

// What it means for arguments of one task to share words.

#include "Program.h"

namespace ceria::model {

/// Whether it must be refused: a reduction overlaps another argument, two outputs overlap and one is packed, or the
/// ends of a copy differ in size.
bool has_clash(const Task& task);
/// Whether it reads that input from a copy, which is made before it writes anything.
bool is_copied(const Task& task, const Region& input);
/// Whether it writes memory that another of its pointers names too, with other bounds. Not every device allows that.
bool has_aliases(const Task& task);
/// Whether it has no one meaning, as when its work items would race. No program has such a task.
bool is_ambiguous(const Task& task);

} // namespace ceria::model
