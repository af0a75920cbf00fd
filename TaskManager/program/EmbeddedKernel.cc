#include "program/EmbeddedKernel.h"

#include <ceria/Error.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace ceria::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EmbeddedKernel::File, name, text, headers)

namespace {

EmbeddedKernel kernel_of(const ElfNote& note) {
    return {note.name, nlohmann::json::from_cbor(note.contents).get<std::vector<EmbeddedKernel::File>>()};
}

bool builds_alike(const EmbeddedKernel& one, const EmbeddedKernel& other) {
    return std::ranges::equal(one.files, other.files,
                              [](const auto& a, const auto& b) { return a.text == b.text && a.headers == b.headers; });
}

} // namespace

ElfNote embedded_note(const EmbeddedKernel& kernel) {
    ElfNote note{ElfNote::Type::kernel_file, kernel.path, {}};
    nlohmann::json::to_cbor(kernel.files, note.contents);
    return note;
}

std::string embedded_path(const std::filesystem::path& file) {
    std::filesystem::path path;
    for (const std::filesystem::path& part : file.lexically_normal().relative_path()) {
        if (part != "..") path /= part;
    }
    return path.string();
}

std::shared_ptr<const EmbeddedKernel> find_embedded(const std::filesystem::path& file) {
    if (file.is_absolute()) return nullptr;
    const std::string name = embedded_path(file);
    const std::vector<ElfNote> notes = find_notes(
        ElfNote::Type::kernel_file, [&](std::string_view path) { return path == name || path.ends_with('/' + name); });
    if (notes.empty()) return nullptr;
    const ElfNote& first = notes.front();
    auto kernel = std::make_shared<const EmbeddedKernel>(kernel_of(first));
    for (const ElfNote& other : notes) {
        if (builds_alike(*kernel, kernel_of(other))) continue;
        throw BuildError(
            fmt::format("{} may be the embedded {} of {} or {} of {}; name it with its folder, or rename one",
                        file.string(), first.name, first.module, other.name, other.module));
    }
    return kernel;
}

} // namespace ceria::detail
