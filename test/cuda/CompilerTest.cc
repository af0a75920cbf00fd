// These need the toolkit and no card.

#include "Languages.h"
#include "cuda/Builds.h"
#include "cuda/LoopGate.h"
#include "cuda/Nvrtc.h"
#include "program/CopySource.h"
#include "program/FoldSource.h"
#include "program/TempFolder.h"
#include "support/Types.h"

#include <ceria/Error.h>

#include <vector_types.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace compiler_test {

using namespace ceria;
using namespace ceria::detail;
using namespace ceria::test;

TEST_CASE("every .cu file of the project builds, and its kernels fuse", "[.nvrtc]") {
    const char* const folder = std::getenv("KERNELS_DIR");
    REQUIRE(folder != nullptr);
    std::size_t kernels = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
        if (file.path().extension() != ".cu") continue;
        for (const auto& [name, kernel] : kernels_of(read_kernel_file(file, {}, {}))) {
            CAPTURE(file.path(), name);
            CHECK(kernel.why_not_fused.empty());
            CHECK(kernel.why_not_run.empty());
            ++kernels;
        }
    }
    CHECK(kernels != 0);
}

TEST_CASE("the library's folds and copies and the tests' own OpenCL C build as CUDA", "[.nvrtc]") {
    for (const Scalar scalar : {Scalar::i8, Scalar::u8, Scalar::u16, Scalar::i32, Scalar::u64, Scalar::f64}) {
        const Signature kernel = kernels_of(fold_source(Fold::min, scalar, Api::cuda)).at(fold_name(Fold::min, scalar));
        CHECK(kernel.is_rewritten);
        CHECK(kernel.parameters.at(0).type.scalar == scalar);
    }
    for (const char* word : {"uchar", "ushort", "uint", "ulong"}) {
        const Signature kernel = kernels_of(copy_source(word, Api::cuda)).at("copy");
        CHECK(kernel.part.exists());
        CHECK(kernel.parameters.at(1).data_alignment == kernel.parameters.at(1).type.size);
        const Signature for_boxes = kernels_of(box_copy_source(word, Api::cuda)).at("copy_box");
        CHECK(for_boxes.part.exists());
        CHECK(for_boxes.parameters.at(1).data_alignment == for_boxes.parameters.at(1).type.size);
    }
    const std::string text = as_cuda("uint f(global uint* x) { return min(*x, 1u); }\n"
                                     "kernel void k(global uint* x) { x[get_global_id(0)] = f(x); }");
    CHECK(kernels_of(text, "-x cuda").at("k").is_rewritten);
}

TEST_CASE("the kernel between a loop's rounds assembles, with its one call left to the driver", "[.nvrtc]") {
    const std::vector<unsigned char> binary = detail::assemble({}, detail::loop_gate_ptx(), 90);
    const std::string text(binary.begin(), binary.end());
    CHECK(text.starts_with("\177ELF"));
    CHECK(text.find("cudaGraphSetConditional") != std::string::npos);
}

TEST_CASE("a CUDA kernel's parameters are resolved through typedefs, enums, vectors and headers", "[.nvrtc]") {
    const auto kernels = kernels_of(R"(
        #include <cuda_runtime.h>
        #include <cuda_fp16.h>
        #include <cstdint>
        #include <cfloat>
        using real = float;
        enum class Side : short { left };
        struct Motion { int count; float4 step; };
        struct Unknown;
        #include <cmath>
        #include <climits>
        static_assert(FLT_MAX > 3e38f && DBL_EPSILON < 3e-16 && INFINITY > FLT_MAX && M_PI > 3.14 && INT_MAX > 0);
        static_assert(offsetof(Motion, step) == 16);
        __global__ void norm(float* x) { *x = NAN; }
        __constant__ double extremes[] = {INFINITY, -HUGE_VAL, HUGE_VALF, NAN};
        #define T 1'000
        #define type float
        namespace space { namespace { __global__ void k(real a, const real* __restrict__ x, Side, Motion, std::uint64_t*,
            volatile float3*, __half*, Unknown*, const void*, bool, int (*)[4]) {} } }
        extern "C" __global__ void f() {})");
    CHECK(kernels.at("f").parameters.empty());
    CHECK(kernels.at("norm").parameters.size() == 1);
    const std::vector<KernelParameter>& all = kernels.at("space::k").parameters;
    const auto is = [&](std::size_t i, bool is_buffer, Scalar scalar, bool is_number, std::size_t size) {
        const Type& type = all.at(i).type;
        return all[i].is_buffer() == is_buffer && type.scalar == scalar && type.is_number == is_number &&
               type.size == size;
    };
    CHECK(is(0, false, Scalar::f32, true, 4));
    CHECK(is(1, true, Scalar::f32, true, 4));
    CHECK(is(2, false, Scalar::i16, true, 2));
    CHECK(is(3, false, Scalar::none, false, 32));
    CHECK(is(4, true, Scalar::u64, true, 8));
    CHECK(is(5, true, Scalar::f32, false, 12));
    CHECK(is(6, true, Scalar::f16, true, 2));
    CHECK(is(7, true, Scalar::none, false, 0));
    CHECK(is(8, true, Scalar::none, false, 0));
    CHECK(is(9, false, Scalar::boolean, true, 1));
    CHECK(is(10, true, Scalar::i32, false, 16));
    CHECK(all[1].is_const);
    CHECK(all[1].declaration == "float const*");
    CHECK(all[3].row_offset % 16 == 0);
}

TEST_CASE("a CUDA kernel's complex numbers and arrays have known scalars, and its float3 is packed", "[.nvrtc]") {
    const auto kernels = kernels_of(R"(
        #include <cuda/std/array>
        #include <cuda/std/complex>
        struct Named { using value_type = float; int other; };
        __global__ void k(cuda::std::complex<float>*, cuda::std::array<int2, 3>, float3*, Named) {})");
    const std::vector<KernelParameter>& all = kernels.at("k").parameters;
    CHECK(holds_elements(type_of<std::complex<float>>, 8, all.at(0).type));
    CHECK_FALSE(holds_elements(type_of<int2>, 8, all.at(0).type));
    CHECK(feeds_value(type_of<std::array<int, 6>>, 24, all.at(1).type));
    CHECK_FALSE(feeds_value(type_of<std::array<float, 6>>, 24, all.at(1).type));
    CHECK(holds_elements(type_of<float>, 24, all.at(2).type));
    CHECK(holds_elements(type_of<float3>, 24, all.at(2).type));
    CHECK_FALSE(holds_elements(type_of<uint3>, 24, all.at(2).type));
    CHECK_FALSE(holds_elements(type_of<float4>, 48, all.at(2).type));
    CHECK(all.at(3).type.scalar == Scalar::none);
}

TEST_CASE("a CUDA kernel is left unfused, with the cause, wherever it could see the fused grid", "[.nvrtc]") {
    const auto kernels = kernels_of(R"cu(
        #include <cooperative_groups.h>
        struct Big { int words[64]; };
        __device__ __noinline__ int depth() { return gridDim.z; }
        __global__ void plain(Big big, char c, int* x) { x[blockIdx.z] = big.words[9] + gridDim.z + c; }
        __global__ void clustering(int* x) {
            extern __shared__ int a[];
            __shared__ int b[32];
            a[threadIdx.x] = b[threadIdx.x] = *x;
            cooperative_groups::this_thread_block().sync();
            *x = a[1] + b[2];
        }
        __global__ void assembly(int* x) { asm("{ .reg .u32 t; mov.u32 t, %%ctaid.z; mov.u32 %0, t; }" : "=r"(*x)); }
        __global__ void calls(int* x) { *x = depth(); }
        __global__ void pointed(const __grid_constant__ Big big, const int** x) { *x = big.words; }
        __global__ void __cluster_dims__(2, 1, 1) clustered(int* x) { *x = 1; }
        __global__ void overloaded(int*) {}
        __global__ void overloaded(float*) {})cu");
    for (const char* name : {"plain", "clustering", "assembly"}) {
        CAPTURE(name, kernels.at(name).why_not_fused);
        CHECK(kernels.at(name).is_rewritten);
    }
    CHECK_HOLDS(kernels.at("calls").why_not_fused, "not inlined");
    CHECK_HOLDS(kernels.at("pointed").why_not_fused, "address of a parameter");
    CHECK_HOLDS(kernels.at("clustered").why_not_fused, "clusters");
    CHECK_FALSE(kernels.contains("overloaded"));
    CHECK(kernels.at("clustering").parameters.back().space == AddressSpace::local);
    CHECK(kernels.at("plain").parameters.size() == 3);
}

TEST_CASE("a .cu file is built as people save it, and an error names its own file and line", "[.nvrtc]") {
    const TempFolder folder;
    folder.write("a b/good.cuh",
                 "\xEF\xBB\xBF#pragma once\r\ntemplate <class T> __global__ void put(T* x) { *x = N; }");
    folder.write("a b/bad.cuh", "\n\nint f() { return oops; }\n");
    KernelSource good = read_kernel_file(folder.write("a b/good.cu", "\xEF\xBB\xBF#include \"good.cuh\"\r\n"),
                                         "-DN=\"1 + 2\" -lineinfo --maxrregcount=32 --use_fast_math", {});
    good.instance = "put<double>";
    const Signature instance = kernels_of(good).at("put<double>");
    CHECK(instance.parameters.at(0).type.scalar == Scalar::f64);
    CHECK(instance.is_rewritten);

    const auto error_of = [&](const char* text, const char* options = "") {
        return message_of<BuildError>(
            [&] { kernels_of(read_kernel_file(folder.write("a b/bad.cu", text), options, {})); });
    };
    CHECK_HOLDS(error_of("#include \"bad.cuh\"\n"), "bad.cuh(3): error");
    CHECK_HOLDS(error_of("\n#include \"missing.cuh\"\n"), "bad.cu:2");
    CHECK_HOLDS(error_of("", "-cl-fast-relaxed-math"), "-cl-fast-relaxed-math");
    CHECK_HOLDS(error_of("__global__ void k(int* x) { __shared__ int s[99999]; s[*x] = 1; *x = s[x[1]]; }"), "shared");
}

} // namespace compiler_test
