#pragma once

#include <ceria/mpi/Task.h>

#include <string>

namespace ceria::mpi::detail {

inline bool is_distributed(const Operand& operand, Mode mode) {
    return operand.array && operand.argument.count != 0 && operand.argument.mode == mode;
}

inline bool is_output(const Argument& argument) {
    const Mode mode = argument.mode;
    return argument.count != 0 && (mode == Mode::inout || mode == Mode::overwrite || mode == Mode::reduce);
}

/// Empty for a callable that was given none.
std::string name_of(const Draft& draft);
/// The task's name and place, for messages.
std::string describe(const Draft& draft);

/// The rank that runs a task, as `Task::spawn` describes. Throws `UsageError` if there is none.
int choose_rank(const Draft& draft);

} // namespace ceria::mpi::detail
