#include "Check.h"

#include "Format.h"
#include "Machine.h"
#include "cuda/CudaBackend.h"
#include "gpu/Fusion.h"
#include "gpu/Merging.h"

#include <ceria/Error.h>

#include <algorithm>
#include <set>
#include <sstream>

namespace tool {

namespace {

using namespace ceria::detail;

constexpr int common_architecture = 80;

/// `file:line: error: ...`, where PoCL 3.1 has `error: file:line: ...` and NVRTC `file(line): error: ...`.
std::string in_compilers_form(std::string line) {
    for (const std::string severity : {"error: ", "warning: ", "note: "}) {
        if (!line.starts_with(severity)) continue;
        for (std::size_t end = severity.size(); (end = line.find(": ", end + 1)) != std::string::npos;) {
            // PoCL adds where a macro's text is: `file:3:5 <Spelling=file:1:9>: `.
            const std::size_t place_end = std::min(line.find(" <Spelling="), end);
            const std::size_t colon = line.find_last_not_of("0123456789", place_end - 1);
            if (line[colon] == ':' && colon + 1 != place_end)
                return line.substr(severity.size(), place_end - severity.size()) + ": " + severity +
                       line.substr(end + 2);
        }
    }
    if (const std::size_t close = line.find("): "); close != std::string::npos && !line.starts_with(' ')) {
        const std::size_t open = line.find_last_not_of("0123456789", close - 1);
        if (open < close - 1 && line[open] == '(') line.erase(close, 1).replace(open, 1, ":");
    }
    return line;
}

void print_error(const std::string& message) {
    std::istringstream lines(message);
    std::string line;
    std::getline(lines, line);
    say(line);
    while (std::getline(lines, line)) std::fputs((in_compilers_form(line) + '\n').c_str(), stderr);
}

void print_kernel(Output& output, const Signature& kernel) {
    std::vector<std::string_view> declarations;
    for (const KernelParameter& parameter : kernel.parameters) declarations.push_back(parameter.declaration);
    output.print("  {}({})\n", kernel.name, fmt::join(declarations, ", "));
    const auto unsupported = std::ranges::find(kernel.parameters, AddressSpace::unsupported, &KernelParameter::space);
    if (!kernel.why_not_run.empty()) {
        output.print("    cannot run: {}\n", kernel.why_not_run);
    } else if (unsupported != kernel.parameters.end()) {
        output.print("    cannot run: Ceria cannot pass `{}`\n", unsupported->declaration);
    } else {
        for (const KernelVariable& variable : kernel.variables) {
            if (variable.is_needed)
                output.print("    needs symbol(\"{}\", ...), of {}\n", variable.name,
                             count_text(variable.bytes, "byte"));
        }
        const std::string obstacle(why_never_fused(kernel));
        const char* const fuses = kernel.has_flat_form()
                                      ? "    fuses\n"
                                      : "    fuses tasks that have the same ND-range, of one or two dimensions\n";
        output.write(obstacle.empty() ? fuses : "    does not fuse: " + obstacle + '\n');
        const std::string_view apart = why_never_merged(kernel);
        if (kernel.part.exists() && apart.empty()) output.write("    merges with other kernels\n");
        if (kernel.part.exists() && !apart.empty())
            output.print("    merges only tasks of one work-group: {}\n", apart);
        if (!kernel.part.exists() && !apart.empty()) output.print("    does not merge with other kernels: {}\n", apart);
    }
    if (kernel.required_local[0] != 0)
        output.print("    needs work-groups of {{{}}}\n", fmt::join(kernel.required_local, ", "));
}

class Checker {
public:
    Checker(Output& output, const CheckRequest& request)
        : output_(output), request_(request), config_{.cache_dir = {}}, machine_(config_) {}

    void check(const std::filesystem::path& file) {
        KernelSource source = read_kernel_file(file, request_.options, config_.kernel_path);
        if (source.api == Api::cuda) source.instance = request_.instance;
        std::set<std::string> done;
        for (const std::size_t index : machine_.chosen) {
            Device& device = *machine_.devices[index];
            if (!runs(device.info(), source.api) || (source.api == Api::cuda && request_.architecture != 0)) continue;
            if (!done.insert(device.info().name).second) continue;
            if (opened_.emplace(index, source.api).second) device.open(source.api);
            std::vector<Signature> kernels;
            for (const Program program = device.build(source); const auto& kernel : program.kernels)
                kernels.push_back(kernel->signature);
            print(file, device.info().name, kernels);
        }
        if (!done.empty()) return;
        if (!machine_.problem.empty()) throw ceria::UsageError(machine_.problem);
        if (source.api != Api::cuda)
            throw ceria::NoWorker(source.name + " needs an OpenCL device, and none is in use: `ceria info` says why");
        const int architecture = request_.architecture != 0 ? request_.architecture : common_architecture;
        print(file, fmt::format("CUDA's sm_{}", architecture), compile_cuda_ahead(source, architecture).kernels);
    }

private:
    void print(const std::filesystem::path& file, const std::string& target, const std::vector<Signature>& kernels) {
        output_.print("{} builds for {}, with {}\n", printable(file.string()), target,
                      count_text(kernels.size(), "kernel"));
        for (const Signature& kernel : kernels) print_kernel(output_, kernel);
        output_.flush();
    }

    Output& output_;
    const CheckRequest& request_;
    ceria::Config config_;
    Machine machine_;
    std::set<std::pair<std::size_t, Api>> opened_;
};

} // namespace

bool check_kernels(Output& output, const CheckRequest& request) {
    Checker checker(output, request);
    bool have_all_built = true;
    for (const std::filesystem::path& file : request.files) {
        try {
            checker.check(file);
        } catch (const ceria::Error& error) {
            print_error(error.what());
            have_all_built = false;
        }
    }
    return have_all_built;
}

} // namespace tool
