#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace ceria::detail {

/// The limit on one file, and on a source with its includes.
inline constexpr std::size_t max_source_bytes = std::size_t{16} << 20;

/// Text that other text can stand before and after: no byte-order mark, and every line ends in `\n`.
struct SourceFile {
    std::string name;             ///< The canonical path, or a label for text in memory.
    std::filesystem::path folder; ///< Where it was found, which for a link is not its target's. Empty for memory.
    std::string text;
};

/// Throws `BuildError` if the bytes are not UTF-8 or a like encoding, or are too many.
SourceFile source_from_memory(std::string name, std::string_view bytes);

/// Throws `BuildError` as `source_from_memory` does, and for anything but a readable, regular file.
SourceFile source_from_disk(const std::filesystem::path& file);

} // namespace ceria::detail
