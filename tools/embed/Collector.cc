#include "Collector.h"

#include "program/KernelSource.h"
#include "program/Splicer.h"

#include <ceria/Error.h>

#include <utility>

namespace ceria::embed {
namespace {

namespace fs = std::filesystem;

/// Relative where the file is near, so that a project gives the same program wherever it is checked out.
std::string name_for_messages(const fs::path& file) {
    const fs::path here = fs::current_path();
    const bool is_near = here.has_relative_path() && *here.relative_path().begin() == *file.relative_path().begin();
    return (is_near ? file.lexically_relative(here) : file).string();
}

} // namespace

detail::EmbeddedKernel Collector::collect(const fs::path& file) {
    const detail::SourceFile source = detail::source_from_disk(file);
    if (!detail::is_ptx_file(file)) {
        // Any other file may be read as CUDA C++, whose compiler has headers of its own.
        const bool is_opencl = detail::api_of_file(file) == detail::Api::opencl;
        const detail::Splice splice = detail::splice_includes({&source, 1}, folders_, !is_opencl);
        if (!splice.obstacle.empty())
            throw BuildError(splice.obstacle + ", so " + file.string() + " cannot be embedded");
        if (!splice.sure_error.empty()) throw BuildError(splice.sure_error);
    }

    Walk walk{{detail::embedded_path(file), {}}, {}};
    add(walk, source, file);
    return std::move(walk.kernel);
}

// NOLINTNEXTLINE(misc-no-recursion): each file is entered once
std::size_t Collector::add(Walk& walk, const detail::SourceFile& source, const fs::path& spelling) {
    inputs_.insert({source.name, source.folder / spelling.filename()});
    const auto [known, is_new] = walk.places.try_emplace(source.name, walk.kernel.files.size());
    const std::size_t place = known->second;
    if (!is_new) return place;
    walk.kernel.files.push_back({name_for_messages(source.name), source.text, {}});

    const detail::HeaderSearch search(folders_);
    const detail::Tokens tokens(source.text);
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        if (tokens.directive_at(i) != "include" && tokens[i].text != "__has_include") continue;
        const std::string_view literal = tokens[i + 2].text;
        if (!detail::is_header_name(tokens[i + 2]) || !search.has(literal, source)) continue;
        const std::size_t header = add(walk, search.read(literal, source), literal.substr(1, literal.size() - 2));
        walk.kernel.files[place].headers.emplace(literal, header);
    }
    return place;
}

} // namespace ceria::embed
