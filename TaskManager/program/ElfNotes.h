#pragma once

// All that `ceria-embed` embeds is ELF notes, of the program or of a shared library. The loader lists those, so there
// is no table to fill at start-up or to empty at `dlclose`.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

inline constexpr std::string_view embedded_note_owner = "Ceria";

/// A note holds its name and its contents, each with a null byte after it.
struct ElfNote {
    /// Another format needs another number.
    enum class Type : std::uint32_t { kernel_file = 1, build = 2 };

    Type type;
    std::string name;
    std::string contents;
    std::string module = {}; ///< For messages: where `find_notes` found it.
};

/// The notes of that type, in any loaded module, whose names are wanted.
std::vector<ElfNote> find_notes(ElfNote::Type type, const std::function<bool(std::string_view)>& is_wanted);

} // namespace ceria::detail
