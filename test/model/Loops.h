#pragma once

// The rules of `spawn_while`, but for its last round, whose members the interpreter takes as tasks.

#include "Program.h"
#include "Trace.h"
#include "World.h"

#include <optional>

namespace ceria::model {

/// The loop as other tasks meet it: it reads all the words that its members name, and writes their outputs.
Task as_one_task(const Body& members);

/// What the call may throw. That is one `Fault` of no kind if the loop must be accepted.
Faults refusals_of(const Replay& loop, const Trace& trace, bool is_inside_task);

/// Whether the flag lets another round begin.
Truth goes_on(World& world, const Loop& loop);

/// Does the arithmetic of a round in which no member failed. Returns a member that should have, if there is one.
std::optional<Id> compute_round(World& world, const Body& members);

} // namespace ceria::model
