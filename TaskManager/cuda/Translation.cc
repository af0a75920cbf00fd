#include "cuda/Translation.h"

#include "cuda/Libraries.h"
#include "cuda/Nvcc.h"
#include "cuda/Nvrtc.h"
#include "cuda/Probe.h"
#include "cuda/PtxKernels.h"
#include "program/EmbeddedBuild.h"
#include "program/LineMap.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <sstream>
#include <system_error>
#include <utility>

namespace ceria::detail {

namespace {

/// Throws, with the file's name, if it lacks even the outline of a module.
void check_outline(const KernelSource& source) {
    try {
        target_of(source.text);
        static_cast<void>(PtxModule(source.text).setting(".version"));
    } catch (const BuildError& error) {
        throw BuildError(fmt::format("{} does not build: {}", source.name, error.what()));
    }
}

Translation translate_ptx(const KernelSource& source, int architecture) {
    check_outline(source);
    // The assembler explains a mistake better than the passes that would stumble over it.
    assemble(source, source.text, architecture);
    const PtxModule module(source.text);
    Translation translation{source.text, named_kernels(module)};
    for (Signature& kernel : translation.kernels) read_parameters(module, kernel);
    return translation;
}

/// Compiles the source with its instance, and has that as the only kernel.
Translation instantiate(const PtxCompiler& compile, const KernelSource& source) {
    constexpr std::string_view pointer = "ceria__instance";
    Translation translation{
        compile(source.text + line_directive(1, "<instance>") + pointer_line(pointer, source.instance)), {{}}};
    translation.kernels[0].name = source.instance;
    translation.kernels[0].symbol = target_symbol(PtxModule(translation.ptx), pointer);

    // The binary would hold a kernel's address for nothing, so the pointer goes, unless a debugger's tables name it.
    std::string& ptx = translation.ptx;
    const std::size_t start = ptx.rfind('\n', ptx.find(fmt::format(" {} = ", pointer))) + 1;
    if (!contains(ptx, ".debug_info")) ptx.erase(start, ptx.find('\n', start) - start);
    return translation;
}

Translation translate_with(const PtxCompiler& compile, const KernelSource& source) {
    Translation translation =
        source.instance.empty() ? Translation{compile(source.text), {}} : instantiate(compile, source);
    const PtxModule module(translation.ptx);
    if (source.instance.empty()) translation.kernels = named_kernels(module);
    probe_parameters(compile, source.text, module, translation.kernels);
    return translation;
}

/// The first line of NVRTC's log that is about a host's header, a launch or the runtime API. Empty if none is.
std::string sign_of_host_code(const std::string& log) {
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);) {
        for (const char* sign : {"open source file", "kernel launch", "identifier \"cuda"}) {
            if (contains(line, "error") && contains(line, sign)) return line;
        }
    }
    return {};
}

/// For a source that NVRTC has turned down with this message. If nvcc fails too, the error is that of the compiler
/// which the source seems to be written for.
Translation translate_with_nvcc(const KernelSource& source, int architecture, const std::string& of_nvrtc) {
    const std::string sign = sign_of_host_code(of_nvrtc);
    try {
        const Nvcc nvcc(source, architecture);
        BuildInputs inputs = nvcc.inputs();
        Translation translation = translate_with([&](const std::string& text) { return nvcc.ptx_of(text); }, source);
        translation.inputs = std::move(inputs);
        return translation;
    } catch (const BuildError&) {
        if (!sign.empty() || contains(of_nvrtc, "NVRTC_ERROR_INVALID_OPTION")) throw;
    } catch (const std::system_error& error) {
        if (!sign.empty()) {
            throw BuildError(fmt::format("{} seems to have host code, so it needs nvcc, which cannot be run ({}): "
                                         "install it, or set CUDACXX to its path. NVRTC stops at {}",
                                         source.name, error.what(), sign));
        }
    }
    throw BuildError(of_nvrtc);
}

void require_toolkit(const KernelSource& source, int architecture) {
    const std::string& problem = toolkit().problem;
    if (problem.empty()) return;
    if (!has_embedded_builds()) throw BuildError(fmt::format("{} does not build: {}", source.name, problem));
    throw BuildError(fmt::format("{} does not build: no PTX was embedded{} with these options, for sm_{} or older and "
                                 "by this version of Ceria, and {}",
                                 source.name, source.instance.empty() ? "" : " for " + source.instance, architecture,
                                 problem));
}

} // namespace

Translation translate(const KernelSource& source, int architecture) {
    if (source.is_ptx) return translate_ptx(source, architecture);
    require_toolkit(source, architecture);

    // A source may define some of nvcc's names in its own way, so it is first tried without them.
    std::string message;
    for (const std::string_view prelude : {std::string_view(), names_of_nvcc()}) {
        try {
            return translate_with(
                [&](const std::string& text) { return nvrtc_ptx(source, architecture, std::string(prelude) + text); },
                source);
        } catch (const BuildError& error) {
            // The longer log also complains of those names, as missing or as defined twice.
            if (message.empty() || std::string_view(error.what()).size() < message.size()) message = error.what();
        }
    }
    return translate_with_nvcc(source, architecture, message);
}

} // namespace ceria::detail
