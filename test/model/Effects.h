#pragma once

// What one task does when it runs alone, and what may keep a device from running it.

#include "Program.h"
#include "World.h"

namespace ceria::model {

/// Changes the task's outputs as its function or kernel does, and lifts the marks that it overwrites.
void compute(World& world, const Task& task, Id id);

/// Whether it may be `OutOfMemory`.
bool may_not_fit(const Setup& setup, const Task& task);
/// Whether it is a copy whose count is now past its ranges. That is an `ArgumentError`, and changes no word.
Truth has_bad_count(World& world, const Task& task);
/// Whether it ends with an `ArgumentError` when it comes to run, since its worker cannot take its arguments.
Truth is_unsuited(const Setup& setup, const Task& task);

} // namespace ceria::model
