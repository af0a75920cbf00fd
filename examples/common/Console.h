#pragma once

#include <string>
#include <string_view>

/// What the examples share: options, messages, progress and output files. None of it is needed to use Ceria.
namespace example {

/// Writes results to standard output, and flushes it. Throws `std::system_error` if that fails.
void print(std::string_view text);

/// Writes one line to standard error, after the program's name. Any thread may call it.
void say(std::string_view message);

/// Shows a passing line on standard error, which is a terminal. Any other output, or an empty text, erases it.
void show_status(std::string_view text);

/// A name as it is printed: as it is, or quoted for a shell where it is empty or a newline in it would break the line.
std::string printable(std::string_view name);

/// Sets the name that starts each message. `Program` calls it before any thread starts.
void set_program_name(std::string_view name);

} // namespace example
