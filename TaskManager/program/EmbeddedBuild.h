#pragma once

// What `ceria-embed --ptx` has built ahead of time. Like an entry of the cache, a build belongs to one text, one set of
// options and one `stored_program_version`.

#include "program/ElfNotes.h"
#include "program/KernelSource.h"
#include "program/StoredProgram.h"

#include <vector>

namespace ceria::detail {

ElfNote embedded_note(const KernelSource& source, const StoredProgram& build);

/// The builds of this source in the loaded modules, as `encode` gives them.
std::vector<std::string> find_embedded_builds(const KernelSource& source);

/// Whether a loaded module has a build of any source.
bool has_embedded_builds();

} // namespace ceria::detail
