// ceria-embed: turns kernel files into a C++ source, which puts them in the program that it is linked into.

#include "Collector.h"
#include "Outputs.h"
#include "PtxBuilder.h"
#include "program/BuildOptions.h"
#include "program/KernelSource.h"

#include <fmt/core.h>

#include <getopt.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <system_error>
#include <vector>

namespace ceria::embed {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view usage = R"(Usage: ceria-embed -o OUTPUT.cc [OPTION...] FILE...
Writes a C++ source that holds the kernel files and all that they include.
A program that links it registers them by name, as if they were on disk.

  -o, --output FILE   The source to write
  -I FOLDER           Look for headers there too
  -d, --depfile FILE  List the files that were read, for Make or Ninja
  --symbol NAME       Define this symbol, so that the linker's -u NAME takes the source from a static library
  --ptx N             Also build the CUDA files now, for cards from sm_N on, so that the program needs only the driver
  --options TEXT      The options that the program registers those files with
  -h, --help

Both --ptx and --options may be repeated, and each pair gets a build.
)";

class BadUsage : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Request {
    bool wants_help = false;
    fs::path output;
    fs::path depfile;
    std::string symbol;
    std::vector<fs::path> folders;
    std::vector<fs::path> files;
    std::vector<int> architectures;
    std::vector<std::string> options;
};

int architecture_in(std::string_view word) {
    int architecture = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), architecture);
    if (error != std::errc() || end != word.end() || architecture <= 0)
        throw BadUsage(fmt::format("--ptx takes a number such as 80, not {}", word));
    return architecture;
}

Request parse(int argc, char** argv) {
    const std::array<option, 7> options{{{"output", required_argument, nullptr, 'o'},
                                         {"depfile", required_argument, nullptr, 'd'},
                                         {"symbol", required_argument, nullptr, 's'},
                                         {"ptx", required_argument, nullptr, 'p'},
                                         {"options", required_argument, nullptr, 'O'},
                                         {"help", no_argument, nullptr, 'h'},
                                         {}}};
    Request request;
    // The dash has it give the files in turn, whatever POSIXLY_CORRECT says.
    for (int code = 0; (code = getopt_long(argc, argv, "-:o:d:I:h", options.data(), nullptr)) != -1;) {
        if (code == 1) request.files.emplace_back(optarg);
        if (code == 'o') request.output = optarg;
        if (code == 'd') request.depfile = optarg;
        if (code == 's') request.symbol = optarg;
        if (code == 'I') request.folders.emplace_back(optarg);
        if (code == 'p') request.architectures.push_back(architecture_in(optarg));
        if (code == 'O') request.options.emplace_back(optarg);
        if (code == 'h') request.wants_help = true;
        if (code == ':') throw BadUsage(fmt::format("{} lacks its value", argv[optind - 1]));
        if (code == '?' && optopt == 0) throw BadUsage(fmt::format("there is no option {}", argv[optind - 1]));
        if (code == '?') throw BadUsage(fmt::format("there is no option -{:c}", optopt));
    }
    request.files.insert(request.files.end(), argv + optind, argv + argc);
    return request;
}

void check(const Request& request) {
    if (request.output.empty()) throw BadUsage("no output is named");
    if (request.files.empty()) throw BadUsage("no kernel file is named");
    if (!request.symbol.empty() && !detail::is_identifier(request.symbol))
        throw BadUsage(fmt::format("the symbol {} is not an identifier", request.symbol));
    if (!request.options.empty() && request.architectures.empty()) throw BadUsage("--options needs --ptx");
    for (const std::string& options : request.options) {
        // The program would find that header under another name, and its text would then not match the build's.
        if (detail::parse_build_options(options, "--options").definitions.find("#include") != std::string::npos)
            throw BadUsage("--options cannot have -include: include the header in the file");
    }
    for (const fs::path& file : {request.output, request.depfile}) {
        if (detail::api_of_file(file))
            throw BadUsage(fmt::format("{} is named as a kernel file is, so it is not written", file.string()));
    }
}

/// Leaves no part of a file behind, since Make would take that as up to date.
void write(const fs::path& file, std::string_view text) {
    std::ofstream stream(file, std::ios::binary);
    const bool was_opened = stream.is_open();
    stream << text;
    if (was_opened) stream.close();
    if (stream) return;
    const int cause = errno;
    if (was_opened && fs::is_regular_file(file)) fs::remove(file);
    throw std::system_error(cause, std::generic_category(), "cannot write " + file.string());
}

void run(const Request& request) {
    Collector collector(request.folders);
    PtxBuilder builder(request.architectures, request.options);
    std::vector<detail::ElfNote> notes;
    for (const fs::path& file : request.files) {
        const auto kernel = std::make_shared<const detail::EmbeddedKernel>(collector.collect(file));
        notes.push_back(detail::embedded_note(*kernel));
        builder.add_file(kernel, notes);
    }
    builder.add_own_kernels(notes);
    std::set<fs::path> inputs = collector.inputs();
    inputs.insert(builder.inputs().begin(), builder.inputs().end());

    for (const fs::path& file : {request.output, request.depfile}) {
        if (fs::is_regular_file(file) && inputs.contains(fs::canonical(file)))
            throw BadUsage(fmt::format("{} is one of the files to embed, so it is not written", file.string()));
    }
    if (!request.depfile.empty()) write(request.depfile, depfile_of(request.output, inputs));
    write(request.output, source_of(notes, request.symbol));
}

} // namespace
} // namespace ceria::embed

int main(int argc, char** argv) {
    using namespace ceria::embed;
    try {
        const Request request = parse(argc, argv);
        if (request.wants_help) {
            fmt::print("{}", usage);
            return 0;
        }
        check(request);
        run(request);
        return 0;
    } catch (const BadUsage& error) {
        fmt::print(stderr, "ceria-embed: {}; see ceria-embed --help\n", error.what());
        return 2;
    } catch (const std::exception& error) {
        fmt::print(stderr, "ceria-embed: {}\n", error.what());
        return 1;
    }
}
