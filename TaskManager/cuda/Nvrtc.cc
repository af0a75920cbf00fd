#include "cuda/Nvrtc.h"

#include "cuda/Libraries.h"
#include "ptx/Module.h"

#include <ceria/Error.h>

#include <boost/tokenizer.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>

namespace ceria::detail {

namespace {

struct StandIn {
    const char* name;
    const char* text;
};

/// NVRTC has no standard library. These give what kernels commonly take from it, and it has the rest built in.
constexpr std::array standard_headers{
    StandIn{"stdint.h", "#pragma once\n#include <cuda/std/cstdint>\n"
                        "using cuda::std::int8_t, cuda::std::int16_t, cuda::std::int32_t, cuda::std::int64_t,"
                        "cuda::std::uint8_t, cuda::std::uint16_t, cuda::std::uint32_t, cuda::std::uint64_t,"
                        "cuda::std::intptr_t, cuda::std::uintptr_t;\n"},
    StandIn{"cstdint", "#pragma once\n#include <stdint.h>\n#include <cstddef>\n"
                       "namespace std { using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t,"
                       "::uint32_t, ::uint64_t, ::intptr_t, ::uintptr_t; }\n"},
    // In CUDA 12.0, <cuda/std/...> includes its own "cstddef" by that name, and NVRTC gives it this one.
    StandIn{"cstddef", R"(#pragma once
#if __CUDACC_VER_MAJOR__ < 13
#include <cuda/std/cstddef>
#undef offsetof // Its own is no constant expression.
#endif
#include <stddef.h>
namespace std { using ::size_t, ::ptrdiff_t; }
)"},
    StandIn{"float.h", R"(#pragma once
#include <cuda/std/cfloat>
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#endif
)"},
    StandIn{"cfloat", "#include <float.h>\n"},
    // These constants are built into NVRTC's front end. `__builtin_bit_cast` is missing from 12.0 and 12.2.
    StandIn{"math.h", R"(#pragma once
#ifndef INFINITY
#define INFINITY __INFINITY__
#endif
#ifndef NAN
#define NAN __NAN__
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)__INFINITY__)
#define HUGE_VALF __INFINITY__
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.4426950408889634074
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#endif
)"},
    StandIn{"cmath", "#include <math.h>\n"},
    StandIn{"stddef.h",
            "#ifndef offsetof\n#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))\n#endif\n"},
    StandIn{"climits", "#include <cuda/std/climits>\n"},
    StandIn{"limits.h", "#include <cuda/std/climits>\n"},
    StandIn{"assert.h", ""},
    StandIn{"cassert", ""},
    StandIn{"stdio.h", ""},
    StandIn{"cstdio", ""},
    StandIn{"cuda.h", ""},
    StandIn{"stdlib.h", ""},
    StandIn{"cstdlib", ""},
    StandIn{"string.h", ""},
    StandIn{"cstring", ""},
    // Under nvcc these come in with it, and kernels count on them.
    StandIn{"cuda_runtime.h", "#include <math.h>\ntypedef unsigned uint;\n"},
    StandIn{"device_launch_parameters.h", ""},
};

std::vector<std::string> options_of(const KernelSource& source) {
    const boost::tokenizer<boost::char_separator<char>> words(source.options, boost::char_separator<char>(" "));
    return {words.begin(), words.end()};
}

/// NVRTC takes an option with one dash or two.
std::string_view without_dashes(std::string_view option) {
    return option.substr(std::min(option.find_first_not_of('-'), option.size()));
}

std::vector<const char*> pointers_to(const std::vector<std::string>& words) {
    std::vector<const char*> pointers(words.size());
    std::ranges::transform(words, pointers.begin(), [](const std::string& word) { return word.c_str(); });
    return pointers;
}

std::vector<std::string> compiler_options(const KernelSource& source, int architecture) {
    std::vector<std::string> options = options_of(source);
    const auto names_target = [](const std::string& option) {
        return without_dashes(option).starts_with("arch") || without_dashes(option).starts_with("gpu-architecture");
    };
    if (std::ranges::none_of(options, names_target)) options.push_back(fmt::format("-arch=compute_{}", architecture));
    options.emplace_back("-default-device");
    for (const auto* folders : {&source.include_folders, &toolkit().include_folders}) {
        for (const std::filesystem::path& folder : *folders) options.push_back("-I" + folder.string());
    }
    return options;
}

std::vector<std::string> assembler_options(const KernelSource& source, const std::string& ptx) {
    std::vector<std::string> options{"-arch=" + target_of(ptx)};
    for (const std::string& option : options_of(source)) {
        const std::string_view name = without_dashes(option);
        if (name.starts_with("maxrregcount=") || name.starts_with("Xptxas=") || name == "lineinfo")
            options.push_back("-" + std::string(name));
    }
    return options;
}

/// For the calls that give a size and then the bytes.
template <class Bytes, class Handle, class Size, class Get>
Bytes fetch(Handle handle, Size size_of, Get get) {
    std::size_t size = 0;
    size_of(handle, &size);
    Bytes bytes(size, 0);
    if (size != 0) get(handle, bytes.data());
    return bytes;
}

[[noreturn]] void refuse(const KernelSource& source, std::string_view status, std::string log) {
    log.erase(log.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
    throw BuildError(fmt::format("{} does not build for CUDA{} ({}):\n{}", source.name,
                                 source.options.empty() ? "" : fmt::format(" with the options `{}`", source.options),
                                 status, log));
}

} // namespace

Translation translate(const KernelSource& source, int architecture, std::string_view prelude,
                      std::span<const std::string> expressions) {
    const CudaToolkit& nv = toolkit();
    if (!nv.problem.empty()) throw BuildError(fmt::format("{} does not build: {}", source.name, nv.problem));

    std::array<const char*, standard_headers.size()> names{};
    std::array<const char*, standard_headers.size()> texts{};
    std::ranges::transform(standard_headers, names.begin(), &StandIn::name);
    std::ranges::transform(standard_headers, texts.begin(), &StandIn::text);
    const std::string text = std::string(prelude) + source.text;

    nvrtcProgram program = nullptr;
    const auto require = [&](nvrtcResult result) {
        if (result == NVRTC_SUCCESS) return;
        refuse(source, nv.nvrtcGetErrorString(result),
               fetch<std::string>(program, nv.nvrtcGetProgramLogSize, nv.nvrtcGetProgramLog));
    };
    // NVRTC looks for headers beside the source, and one found there would be missing from the cache's key.
    require(
        nv.nvrtcCreateProgram(&program, text.c_str(), "/dev/null/source.cu", names.size(), texts.data(), names.data()));
    const std::unique_ptr<nvrtcProgram, decltype(nv.nvrtcDestroyProgram)> owner(&program, nv.nvrtcDestroyProgram);
    for (const std::string& expression : expressions) require(nv.nvrtcAddNameExpression(program, expression.c_str()));
    const std::vector<std::string> options = compiler_options(source, architecture);
    require(nv.nvrtcCompileProgram(program, static_cast<int>(options.size()), pointers_to(options).data()));

    Translation result{fetch<std::string>(program, nv.nvrtcGetPTXSize, nv.nvrtcGetPTX), {}};
    result.ptx.erase(result.ptx.find_last_not_of('\0') + 1);
    for (const std::string& expression : expressions) {
        const char* symbol = nullptr;
        require(nv.nvrtcGetLoweredName(program, expression.c_str(), &symbol));
        result.symbols.emplace_back(symbol);
    }
    return result;
}

std::vector<unsigned char> assemble(const KernelSource& source, const std::string& ptx) {
    const CudaToolkit& nv = toolkit();
    nvJitLinkHandle linker = nullptr;
    const std::unique_ptr<nvJitLinkHandle, decltype(nv.nvJitLinkDestroy)> owner(&linker, nv.nvJitLinkDestroy);
    const auto require = [&](nvJitLinkResult result) {
        if (result == NVJITLINK_SUCCESS) return;
        refuse(source, fmt::format("nvJitLink's status {}", int{result}),
               fetch<std::string>(linker, nv.nvJitLinkGetErrorLogSize, nv.nvJitLinkGetErrorLog));
    };
    const std::vector<std::string> options = assembler_options(source, ptx);
    require(nv.nvJitLinkCreate(&linker, static_cast<std::uint32_t>(options.size()), pointers_to(options).data()));
    require(nv.nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, ptx.c_str(), ptx.size() + 1, source.name.c_str()));
    require(nv.nvJitLinkComplete(linker));
    return fetch<std::vector<unsigned char>>(linker, nv.nvJitLinkGetLinkedCubinSize, nv.nvJitLinkGetLinkedCubin);
}

} // namespace ceria::detail
