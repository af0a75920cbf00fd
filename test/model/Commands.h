#pragma once

// The arithmetic in each form that a task can have. All take `Values`' fields, the two of a `Layout` for each of
// three ranges, an input, and one or two outputs.

#include "Program.h"
#include "ScriptedDevice.h"

#include <ceria/ceria.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ceria::model {

/// The second byte of `Values::modes`, if the last range is scratch memory.
inline constexpr Word scratch_mode = 255;

struct Values {
    Word salt;
    Word items;
    Word input_size;
    Word first_size;
    Word second_size;
    Word modes; ///< A byte for each output's. Above those, the task's id if it throws.
};

/// Where a kernel finds the rows of a range. It is all zero if they have no gaps.
struct Layout {
    Word row = 0;   ///< The words in a row, and in the high half those from one row to the next.
    Word plane = 0; ///< The rows in a plane, and in the high half those from one plane to the next.
};

Layout layout_of(const Region& region);

/// For callables, what they do besides the arithmetic. `after` gets the address of the input and of each output.
struct Hooks {
    std::function<void()> before;
    std::function<void(std::span<const Word* const>)> after;
};

/// The command or callable of a task with arguments.
detail::Job job_of(const Task& task, Id id, Hooks hooks);

std::vector<test::ScriptedKernel> scripted_kernels();
/// `languages` is as for `register_kernel`.
void register_commands(TaskManager& manager, std::string_view languages);
/// OpenCL C for the kernels `one` and `two`.
std::string kernels_source();

/// OpenCL C for `updated`.
extern const char* const arithmetic_source;
int command_of(Code code, std::size_t outputs);

} // namespace ceria::model
