#pragma once

#include "program/ElfNotes.h"

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ceria::detail {

/// A file that was given to `ceria-embed`, with all that it includes in any branch.
struct EmbeddedKernel {
    struct File {
        std::string name; ///< For messages.
        std::string text;
        /// The place in `files` of what each `"name"` or `<name>` in the text meant. One that meant nothing is absent.
        std::map<std::string, std::size_t, std::less<>> headers;
    };

    std::string path;        ///< As `embedded_path` gives it.
    std::vector<File> files; ///< The file itself comes first.
};

/// Its name is the path, and its contents are the files in CBOR.
ElfNote embedded_note(const EmbeddedKernel& kernel);

/// The path without `.`, `..` or a root.
std::string embedded_path(const std::filesystem::path& file);

/// The embedded file whose path ends in `file`, in any loaded module. Null if there is none or `file` is absolute.
/// Throws `BuildError` if there are several that differ.
std::shared_ptr<const EmbeddedKernel> find_embedded(const std::filesystem::path& file);

} // namespace ceria::detail
