#pragma once

#include "program/ElfNotes.h"

#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace ceria::embed {

/// C++ in plain ASCII that holds the notes and includes nothing. It defines `symbol`, unless that is empty.
std::string source_of(std::span<const detail::ElfNote> notes, std::string_view symbol);

/// A rule as Make and Ninja read it. Throws `std::runtime_error` for a name that no rule can hold.
std::string depfile_of(const std::filesystem::path& output, const std::set<std::filesystem::path>& inputs);

} // namespace ceria::embed
