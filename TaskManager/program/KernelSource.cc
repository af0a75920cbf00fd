#include "program/KernelSource.h"

#include "program/BuildOptions.h"
#include "program/EmbeddedBuild.h"
#include "program/LineMap.h"
#include "program/SourceFile.h"
#include "program/Splicer.h"
#include "program/Tokens.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <locale>
#include <utility>

namespace ceria::detail {
namespace {

namespace fs = std::filesystem;

/// Adds a folder under its canonical path, unless it is there already.
void add_folder(std::vector<fs::path>& folders, const fs::path& folder) {
    std::error_code error;
    fs::path canonical = fs::weakly_canonical(fs::absolute(folder, error), error);
    if (error) canonical = folder;
    if (!canonical.empty() && std::ranges::count(folders, canonical) == 0) folders.push_back(std::move(canonical));
}

std::vector<fs::path> search_places(std::span<const fs::path> kernel_path) {
    std::vector<fs::path> places;
    for (const fs::path& folder : kernel_path) add_folder(places, folder);
    std::error_code error;
    add_folder(places, fs::current_path(error));
    add_folder(places, fs::read_symlink("/proc/self/exe", error).parent_path());
    return places;
}

fs::path locate(const fs::path& file, std::span<const fs::path> places) {
    if (file.is_absolute()) return file;
    std::vector<std::string> tried;
    fs::path directory;
    for (const fs::path& place : places) {
        std::error_code error;
        const fs::file_status status = fs::status(place / file, error);
        if (fs::exists(status) && !fs::is_directory(status)) return place / file;
        if (fs::is_directory(status) && directory.empty()) directory = place / file;
        tried.push_back(place.string());
    }
    // A directory does not hide a file in a later place. With no such file, reading it names the mistake.
    if (!directory.empty()) return directory;
    throw BuildError(fmt::format("the kernel file {} is not found in {}; add its folder to CERIA_KERNEL_PATH, or embed "
                                 "it (a static library that embeds it must be linked whole)",
                                 file.string(), fmt::join(tried, ", ")));
}

/// Portable text marks its kernels for several back ends, under conditions or as macros. The table's order decides.
Api api_of_text(std::string_view text) {
    const Tokens tokens(text);
    return first_api([&](Api api) {
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            const bool is_qualifier = tokens[i + 1].text == "void" || tokens[i + 1].kind == Token::Kind::directive_end;
            if (facts_of(api).marks_kernel(tokens[i].text, is_qualifier)) return true;
        }
        return false;
    });
}

bool has_extension(const fs::path& file, std::string_view extension) {
    return boost::iequals(file.extension().native(), extension, std::locale::classic());
}

/// They are taken now, as the text is, since the library that holds them may be unloaded before the build.
KernelSource with_embedded_builds(KernelSource source) {
    if (source.api == Api::cuda) source.embedded_builds = find_embedded_builds(source);
    return source;
}

/// `api` holds unless the options name another.
KernelSource assemble(std::string name, const SourceFile& file, std::string_view options,
                      std::span<const fs::path> places, Api api) {
    const BuildOptions parsed = parse_build_options(options, name);
    std::vector<fs::path> folders;
    for (const fs::path& folder : parsed.include_folders) add_folder(folders, folder);
    for (const fs::path& folder : places) add_folder(folders, folder);

    std::vector<SourceFile> files;
    if (!parsed.definitions.empty()) files.push_back(source_from_memory("<options>", parsed.definitions));
    files.push_back(file);

    KernelSource source{std::move(name), {}, parsed.rest, {}, true, parsed.api.value_or(api)};
    source.definitions = parsed.definitions;
    if (Splice splice = splice_includes(files, folders, facts_of(source.api).is_cpp); splice.obstacle.empty()) {
        source.text = std::move(splice.text);
        return with_embedded_builds(std::move(source));
    }
    // Nothing is spliced then, since the driver would not know which `#pragma once` headers had been.
    source.is_complete = false;
    for (const SourceFile& part : files) source.text += line_directive(1, part.name) + part.text;
    if (!file.folder.empty()) {
        add_folder(source.include_folders, file.folder);
        add_folder(source.include_folders, fs::path(file.name).parent_path());
    }
    for (const fs::path& folder : folders) add_folder(source.include_folders, folder);
    return source;
}

KernelSource ptx_source(std::string name, const SourceFile& file, std::string_view options) {
    const BuildOptions parsed = parse_build_options(options, name);
    if (!parsed.definitions.empty() || parsed.api.value_or(Api::cuda) != Api::cuda) {
        throw BuildError(
            fmt::format("{} is PTX, which is compiled already, so it cannot take the options `{}`", name, options));
    }
    KernelSource source{std::move(name), file.text, parsed.rest, {}, true, Api::cuda};
    source.is_ptx = true;
    return with_embedded_builds(std::move(source));
}

/// `spelling` is the name that the file was asked for by, which for a link may have another extension.
KernelSource source_of_file(const fs::path& spelling, const SourceFile& file, std::string_view options,
                            std::span<const fs::path> places) {
    std::string name = fs::path(file.name).filename().string();
    if (is_ptx_file(spelling)) return ptx_source(std::move(name), file, options);
    return assemble(std::move(name), file, options, places, api_of_file(spelling).value_or(all_apis.front()));
}

} // namespace

bool is_ptx_file(const fs::path& file) {
    return has_extension(file, ".ptx");
}

std::optional<Api> api_of_file(const fs::path& file) {
    for (const Api api : all_apis) {
        if (has_extension(file, facts_of(api).extension)) return api;
    }
    return is_ptx_file(file) ? std::optional(Api::cuda) : std::nullopt;
}

KernelSource read_kernel_file(const fs::path& file, std::string_view options, std::span<const fs::path> kernel_path) {
    const std::vector<fs::path> places = search_places(kernel_path);
    const auto embedded = find_embedded(file);
    const SourceFile source = embedded ? source_from_embedded(embedded) : source_from_disk(locate(file, places));
    return source_of_file(file, source, options, places);
}

KernelSource read_embedded_kernel(std::shared_ptr<const EmbeddedKernel> kernel, std::string_view options) {
    const fs::path path = kernel->path;
    return source_of_file(path, source_from_embedded(std::move(kernel)), options, {});
}

KernelSource read_kernel_text(std::string_view text, std::string_view options, std::span<const fs::path> kernel_path) {
    const SourceFile file = source_from_memory("<source>", text);
    const std::vector<fs::path> places = search_places(kernel_path);
    KernelSource source = assemble(file.name, file, options, places, all_apis.front());
    // With its includes and macros in place, since either may be what says `kernel`.
    const Api api = api_of_text(source.text);
    if (api == all_apis.front()) return source;
    return assemble(file.name, file, options, places, api);
}

} // namespace ceria::detail
