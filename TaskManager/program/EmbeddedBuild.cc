#include "program/EmbeddedBuild.h"

#include "program/Digest.h"

#include <utility>

namespace ceria::detail {
namespace {

std::string build_name_of(const KernelSource& source) {
    return digest(program_key(source, {}));
}

} // namespace

ElfNote embedded_note(const KernelSource& source, const StoredProgram& build) {
    return {ElfNote::Type::build, build_name_of(source), encode(build)};
}

std::vector<std::string> find_embedded_builds(const KernelSource& source) {
    const std::string wanted = build_name_of(source);
    std::vector<std::string> builds;
    for (ElfNote& note : find_notes(ElfNote::Type::build, [&](std::string_view name) { return name == wanted; }))
        builds.push_back(std::move(note.contents));
    return builds;
}

bool has_embedded_builds() {
    return !find_notes(ElfNote::Type::build, [](std::string_view /*name*/) { return true; }).empty();
}

} // namespace ceria::detail
