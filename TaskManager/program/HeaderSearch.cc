#include "program/HeaderSearch.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

namespace ceria::detail {
namespace {

namespace fs = std::filesystem;

std::string_view header_name(std::string_view literal) {
    return literal.substr(1, literal.size() - 2);
}

std::optional<SourceFile> embedded_header(std::string_view literal, const SourceFile& includer) {
    if (includer.embedded) {
        const auto& headers = includer.embedded->files[includer.index].headers;
        const auto header = headers.find(literal);
        if (header != headers.end()) return source_from_embedded(includer.embedded, header->second);
    } else if (includer.folder.empty()) {
        if (auto header = find_embedded(header_name(literal))) return source_from_embedded(std::move(header));
    }
    return std::nullopt;
}

} // namespace

bool is_header_name(const Token& token) {
    const std::string_view text = token.text;
    return text.size() > 2 &&
           ((text.front() == '"' && text.back() == '"') || (text.front() == '<' && text.back() == '>'));
}

bool HeaderSearch::has(std::string_view literal, const SourceFile& includer) const {
    return embedded_header(literal, includer) || (!includer.embedded && on_disk(literal, includer));
}

SourceFile HeaderSearch::read(std::string_view literal, const SourceFile& includer) const {
    if (auto header = embedded_header(literal, includer)) return std::move(*header);
    if (includer.embedded) {
        throw BuildError(fmt::format("the header {} was not found when {} was embedded; name its folder there",
                                     header_name(literal), includer.embedded->path));
    }
    if (const auto file = on_disk(literal, includer)) return source_from_disk(*file);

    std::vector<std::string> tried;
    for (const fs::path& place : places_for(literal, includer)) {
        if (std::ranges::count(tried, place.string()) == 0) tried.push_back(place.string());
    }
    throw BuildError(fmt::format("the header {} is not found in {}", header_name(literal), fmt::join(tried, ", ")));
}

std::vector<fs::path> HeaderSearch::places_for(std::string_view literal, const SourceFile& includer) const {
    std::vector<fs::path> places(folders_.begin(), folders_.end());
    if (includer.folder.empty()) return places;
    // `<name>` prefers the include folders, as in C.
    const auto where = literal.starts_with('<') ? places.end() : places.begin();
    places.insert(where, {includer.folder, fs::path(includer.name).parent_path()});
    return places;
}

std::optional<fs::path> HeaderSearch::on_disk(std::string_view literal, const SourceFile& includer) const {
    for (const fs::path& place : places_for(literal, includer)) {
        fs::path file = place / header_name(literal);
        std::error_code error;
        const fs::file_status status = fs::status(file, error);
        // A program that was built as `random` is not the standard header of that name.
        const bool is_program = literal.starts_with('<') && !file.has_extension() &&
                                (status.permissions() & fs::perms::owner_exec) != fs::perms::none;
        if (fs::exists(status) && !fs::is_directory(status) && !is_program) return file;
    }
    return std::nullopt;
}

} // namespace ceria::detail
