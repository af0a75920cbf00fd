#include "cuda/Nvcc.h"

#include "cuda/ChildProcess.h"
#include "cuda/Compilers.h"
#include "cuda/Libraries.h"
#include "program/LineMap.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <system_error>

namespace ceria::detail {

namespace {

namespace fs = std::filesystem;

// nvcc runs its own steps through a shell. It puts paths there in double quotes, and options with none.
constexpr std::string_view special_in_a_path = "\"$`\\,\n";
constexpr std::string_view special_in_an_option = "\"$`\\'!#&()*;<>?[]{|}~";

/// With `-v`, the host compiler lists its include folders between these lines.
constexpr std::string_view folders_start = "#include \"...\" search starts here:";
constexpr std::string_view folders_end = "End of search list.";

void require_plain(const KernelSource& source, std::string_view what, std::string_view word, std::string_view special) {
    const std::size_t at = word.find_first_of(special);
    if (at == std::string_view::npos) return;
    throw BuildError(fmt::format("{} needs nvcc, which would let a shell read the {} in {} {}", source.name,
                                 string_literal(word.substr(at, 1)), what, word));
}

void write_scratch(const fs::path& file, std::string_view text) {
    std::ofstream stream(file, std::ios::binary);
    stream << text;
    stream.close();
    if (!stream) throw std::system_error(errno, std::generic_category(), file.string());
}

std::string read_scratch(const fs::path& file) {
    std::ifstream stream(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
}

/// A line for the host compiler's `@file`, where a backslash makes any letter plain.
std::string host_option(std::string_view option, const fs::path& path) {
    std::string line(option);
    for (const char letter : path.native()) line += {'\\', letter};
    return line + '\n';
}

/// nvcc reads <cuda_runtime.h> before the source, so the macros that steer the system's headers must come even earlier.
/// The others stay with the source, since one such as `T` would spoil those headers.
std::string system_definitions(const std::string& definitions) {
    std::string chosen;
    std::istringstream lines(definitions);
    for (std::string line; std::getline(lines, line);) {
        const std::string macro = line.substr(line.find(' ') + 1);
        if (macro.starts_with('_') || macro.starts_with("CUDA_") || macro.starts_with("NDEBUG"))
            chosen += line + "\n\n";
    }
    return chosen;
}

/// Those that do not exist yet count too.
std::vector<std::string> folders_searched(const std::string& log) {
    constexpr std::string_view absent = "ignoring nonexistent directory ";
    std::vector<std::string> folders;
    std::istringstream lines(log);
    bool is_in_list = false;
    for (std::string line; std::getline(lines, line) && line != folders_end;) {
        is_in_list = is_in_list || line == folders_start;
        if (is_in_list && line.starts_with(' ')) folders.push_back(line.substr(1));
        if (line.starts_with(absent)) folders.push_back(unquote(line.substr(absent.size())));
    }
    return folders;
}

/// The preprocessor marks the start of each with `# 1 "name" 1`.
std::set<std::string> headers_entered(const std::string& preprocessed) {
    std::set<std::string> headers;
    std::istringstream lines(preprocessed);
    for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with("# 1 \"")) continue;
        const std::size_t end = line.rfind('"') + 1;
        if (line.compare(end, 2, " 1") == 0) headers.insert(unquote(line.substr(4, end - 4)));
    }
    return headers;
}

} // namespace

Nvcc::Nvcc(const KernelSource& source, int architecture)
    : source_(source), command_(compiler_options(source, architecture)) {
    for (const std::string& option : command_) require_plain(source, "the option", option, special_in_an_option);
    require_plain(source, "the folder (TMPDIR)", folder_.path().native(), special_in_a_path);
    const char* const chosen = std::getenv("CUDACXX");
    command_.insert(command_.begin(), chosen != nullptr && *chosen != '\0' ? chosen : toolkit().nvcc.c_str());
    command_.emplace_back("--disable-warnings");

    // Macros and folders reach the host compiler in files, which no shell reads.
    const fs::path macros = folder_.path() / "ceria__macros";
    write_scratch(macros, system_definitions(source.definitions));
    std::string options = host_option("-imacros ", macros);
    for (const fs::path& folder : source.include_folders) options += host_option("-I", folder);
    const fs::path file = folder_.path() / "ceria__options";
    write_scratch(file, options);
    command_.insert(command_.end(), {"-Xcompiler", fmt::format("\"@{}\"", file.string())});
}

BuildInputs Nvcc::inputs() const {
    BuildInputs inputs;
    inputs.add_file(command_.front());
    for (const char* name :
         {"CUDACXX", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH"})
        inputs.add_variable(name);

    const Output output = run(source_.text, {"--preprocess", "-Xcompiler", "-v"});
    const std::vector<std::string> folders = folders_searched(output.log);
    std::set<fs::path> subfolders{""};
    for (const std::string& header : headers_entered(output.result)) {
        if (header.starts_with(folder_.path().native())) continue;
        inputs.add_file(header);
        for (const std::string& folder : folders) {
            if (header.starts_with(folder))
                subfolders.insert(fs::path(header.substr(folder.size())).relative_path().parent_path());
        }
    }
    // A new file in any of these could hide one of the headers.
    for (const std::string& folder : folders) {
        for (const fs::path& subfolder : subfolders) inputs.add_file(folder / subfolder);
    }
    return inputs;
}

std::string Nvcc::ptx_of(std::string_view text) const {
    return run(text, {"--ptx"}).result;
}

Nvcc::Output Nvcc::run(std::string_view text, const std::vector<std::string>& step) const {
    // The compiler looks for headers beside the source, so these have names that no header has.
    const fs::path input = folder_.path() / "ceria__source.cu";
    const fs::path result = folder_.path() / "ceria__result";
    const fs::path log = folder_.path() / "ceria__log";
    write_scratch(input, text);
    fs::remove(result);

    std::vector<std::string> command = command_;
    command.insert(command.end(), step.begin(), step.end());
    command.insert(command.end(), {input, "-o", result});
    const bool has_failed = child_fails(command, {{"TMPDIR", folder_.path()}, {"LC_ALL", "C"}}, log);
    Output output{read_scratch(result), read_scratch(log)};
    if (!has_failed && !output.result.empty()) return output;
    if (const std::size_t end = output.log.find(folders_end); end != std::string::npos)
        output.log.erase(0, end + folders_end.size() + 1);
    refuse_source(source_, command_.front(), output.log);
}

} // namespace ceria::detail
