#pragma once

#include "Machine.h"

#include <memory>

namespace ceria::model {

/// A machine on which the calling thread stands in for every other. It holds a Core of its own, and does what that
/// dispatches, and delivers the answers, in an order that only `Setup::script_seed` decides. So are the measured times.
///
/// The manager only creates the tasks. So a program may not use Buffers, tags, groups, gates or more threads.
std::unique_ptr<Machine> make_core_machine(const Setup& setup);

} // namespace ceria::model
