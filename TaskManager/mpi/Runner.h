#pragma once

#include <ceria/mpi/Task.h>

#include <string>

namespace ceria::mpi::detail {

/// A task's arguments, to be read or changed.
auto& arguments_of(auto& pending) {
    return ArgumentsInside::of(pending.arguments);
}

inline bool is_distributed(const HeldArgument& held, Mode mode) {
    return held.array && held.argument.count != 0 && held.argument.mode == mode;
}

inline bool is_output(const Argument& argument) {
    const Mode mode = argument.mode;
    return argument.count != 0 && (mode == Mode::inout || mode == Mode::overwrite || mode == Mode::reduce);
}

/// Empty for a callable that was given none.
std::string name_of(const PendingTask& pending);
/// The task's name and place, for messages.
std::string describe(const PendingTask& pending);

/// The rank that runs a task, as `Task::spawn` describes. Throws `UsageError` if there is none.
int choose_rank(const PendingTask& pending);

} // namespace ceria::mpi::detail
