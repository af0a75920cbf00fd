#include "Outputs.h"

#include "program/LineMap.h"

#include <fmt/format.h>

#include <map>
#include <stdexcept>

namespace ceria::embed {
namespace {

/// String literals in a row, one for each line.
std::string literals_of(std::string_view bytes) {
    std::string text = "    \"";
    for (const char c : bytes) {
        if (c == '\n') {
            text += "\\n\"\n    \"";
        } else if (c < ' ' || c > '~') {
            text += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
        } else {
            // Two question marks could start a trigraph.
            if (c == '"' || c == '\\' || c == '?') text += '\\';
            text += c;
        }
    }
    return text + '"';
}

/// Room for a string with its terminator, in the 4-byte words of a note.
std::size_t room_for(std::string_view bytes) {
    return bytes.size() / 4 * 4 + 4;
}

std::string word_of_rule(const std::filesystem::path& file) {
    if (file.native().find('\n') != std::string::npos)
        throw std::runtime_error("a depfile cannot hold a path with a line break: " +
                                 detail::string_literal(file.native()));
    std::string word;
    for (const char c : file.native()) {
        if (c == ' ' || c == '\t' || c == '#') word += '\\';
        if (c == '$') word += '$';
        word += c;
    }
    return word;
}

// The sanitizer would pad a note, and the compiler would align it further if it were not told how far.
constexpr std::string_view preamble = R"(// Kernel files for Ceria, as ELF notes. Written by ceria-embed.

#pragma GCC diagnostic ignored "-Woverlength-strings"
#ifdef __clang__
#define CERIA_NOTE __attribute__((section(".note.ceria"), used, aligned(4), no_sanitize("address")))
#else
#define CERIA_NOTE __attribute__((section(".note.ceria"), used, aligned(4)))
#endif
)";

constexpr std::string_view note_form = R"(
namespace {{
struct CeriaNote{id} {{
    unsigned owner_size, size, type;
    char owner[{owner_room}], contents[{room}];
}};
CERIA_NOTE const CeriaNote{id} ceria_note_{id} = {{{owner_size}, {size}, {type}, "{owner}",
{contents}}};
}}
)";

} // namespace

std::string source_of(std::span<const detail::ElfNote> notes, std::string_view symbol) {
    using detail::embedded_note_owner;
    std::map<std::string, detail::ElfNote::Type> types; // By each note's bytes, so that none is written twice.
    for (const detail::ElfNote& note : notes) types.emplace(note.name + '\0' + note.contents, note.type);

    std::string text(preamble);
    for (const auto& [note, type] : types) {
        // A unity build joins several of these sources, which may even hold the same file.
        const std::string id = fmt::format("{:016x}", std::hash<std::string>{}(note));
        text += fmt::format("\n#ifndef CERIA_NOTE_{0}\n#define CERIA_NOTE_{0}", id);
        text +=
            fmt::format(note_form, fmt::arg("id", id), fmt::arg("type", static_cast<unsigned>(type)),
                        fmt::arg("owner", embedded_note_owner), fmt::arg("owner_room", room_for(embedded_note_owner)),
                        fmt::arg("owner_size", embedded_note_owner.size() + 1), fmt::arg("size", note.size() + 1),
                        fmt::arg("room", room_for(note)), fmt::arg("contents", literals_of(note)));
        text += "#endif\n";
    }
    if (!symbol.empty()) text += fmt::format("\nextern \"C\" const char {0};\nconst char {0} = 0;\n", symbol);
    return text;
}

std::string depfile_of(const std::filesystem::path& output, const std::set<std::filesystem::path>& inputs) {
    std::string rule = word_of_rule(output) + ':';
    for (const std::filesystem::path& input : inputs) rule += " \\\n " + word_of_rule(input);
    return rule + '\n';
}

} // namespace ceria::embed
