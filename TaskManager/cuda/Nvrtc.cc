#include "cuda/Nvrtc.h"

#include "cuda/Compilers.h"
#include "cuda/Libraries.h"
#include "ptx/Module.h"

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

/// With nvcc they come in through <cuda_runtime.h>, which it reads before every source.
constexpr std::string_view implicit_names = R"(#include <math.h>
#include <stddef.h>
#if __has_include(<cuda/std/cstdint>)
#include <climits>
#include <cstdint>
#endif
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_LN10 2.30258509299404568402
#define M_LOG10E 0.43429448190325182765
#define MAXFLOAT 0x1.fffffep127f
#define RAND_MAX 2147483647
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
typedef long ssize_t;
namespace std {
using ::size_t, ::ptrdiff_t, ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil,
    ::copysign, ::cos, ::cosh, ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::fabs, ::fdim, ::floor, ::fma, ::fmax, ::fmin,
    ::fmod, ::frexp, ::hypot, ::ilogb, ::isfinite, ::isinf, ::isnan, ::ldexp, ::lgamma, ::llrint, ::llround, ::log,
    ::log10, ::log1p, ::log2, ::logb, ::lrint, ::lround, ::modf, ::nearbyint, ::nextafter, ::remainder, ::remquo,
    ::rint, ::round, ::scalbn, ::signbit, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::tgamma, ::trunc, ::memcpy, ::memset;
// NVRTC's own gives a float for a float and an integer, where the standard's gives a double.
template <class T> struct ceria__real { using type = double; };
template <> struct ceria__real<float> { using type = float; };
template <class A, class B, class R = decltype(typename ceria__real<A>::type() + typename ceria__real<B>::type())>
R pow(A base, B exponent) { return ::pow(R(base), R(exponent)); }
}
)";

/// For the calls that give a size and then the bytes.
template <class Bytes, class Handle, class Size, class Get>
Bytes fetch(Handle handle, Size size_of, Get get) {
    std::size_t size = 0;
    size_of(handle, &size);
    Bytes bytes(size, 0);
    if (size != 0) get(handle, bytes.data());
    return bytes;
}

} // namespace

std::string_view names_of_nvcc() {
    return implicit_names;
}

std::string nvrtc_ptx(const KernelSource& source, int architecture, const std::string& text) {
    const CudaToolkit& nv = toolkit();
    std::array<const char*, standard_headers.size()> names{};
    std::array<const char*, standard_headers.size()> texts{};
    std::ranges::transform(standard_headers, names.begin(), &StandIn::name);
    std::ranges::transform(standard_headers, texts.begin(), &StandIn::text);

    nvrtcProgram program = nullptr;
    const auto require = [&](nvrtcResult result) {
        if (result == NVRTC_SUCCESS) return;
        refuse_source(source, nv.nvrtcGetErrorString(result),
                      fetch<std::string>(program, nv.nvrtcGetProgramLogSize, nv.nvrtcGetProgramLog));
    };
    // NVRTC looks for headers beside the source, and one found there would be missing from the cache's key.
    require(
        nv.nvrtcCreateProgram(&program, text.c_str(), "/dev/null/source.cu", names.size(), texts.data(), names.data()));
    const std::unique_ptr<nvrtcProgram, decltype(nv.nvrtcDestroyProgram)> owner(&program, nv.nvrtcDestroyProgram);
    std::vector<std::string> options = compiler_options(source, architecture);
    options.emplace_back("-default-device");
    for (const auto* folders : {&source.include_folders, &nv.include_folders}) {
        for (const std::filesystem::path& folder : *folders) options.push_back("-I" + folder.string());
    }
    require(nv.nvrtcCompileProgram(program, static_cast<int>(options.size()), pointers_to(options).data()));

    auto ptx = fetch<std::string>(program, nv.nvrtcGetPTXSize, nv.nvrtcGetPTX);
    return ptx.erase(ptx.find_last_not_of('\0') + 1);
}

std::vector<unsigned char> for_the_driver(const std::string& ptx) {
    return {ptx.c_str(), ptx.c_str() + ptx.size() + 1};
}

std::vector<unsigned char> assemble(const KernelSource& source, const std::string& ptx, int architecture) {
    const CudaToolkit& nv = toolkit();
    if (!nv.problem.empty()) return for_the_driver(ptx);
    nvJitLinkHandle linker = nullptr;
    const std::unique_ptr<nvJitLinkHandle, decltype(nv.nvJitLinkDestroy)> owner(&linker, nv.nvJitLinkDestroy);
    const auto require = [&](nvJitLinkResult result) {
        if (result == NVJITLINK_SUCCESS) return;
        refuse_source(source, fmt::format("nvJitLink's status {}", int{result}),
                      fetch<std::string>(linker, nv.nvJitLinkGetErrorLogSize, nv.nvJitLinkGetErrorLog));
    };
    std::vector<std::string> options = assembler_options(source);
    options.push_back("-arch=" + binary_target(target_of(ptx), architecture));
    require(nv.nvJitLinkCreate(&linker, static_cast<std::uint32_t>(options.size()), pointers_to(options).data()));
    require(nv.nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, ptx.c_str(), ptx.size() + 1, source.name.c_str()));
    require(nv.nvJitLinkComplete(linker));
    return fetch<std::vector<unsigned char>>(linker, nv.nvJitLinkGetLinkedCubinSize, nv.nvJitLinkGetLinkedCubin);
}

} // namespace ceria::detail
