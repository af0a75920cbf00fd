// These need the toolkit and no card.

#include "ptx/Part.h"
#include "Catch.h"
#include "cuda/CudaBackend.h"
#include "cuda/Nvrtc.h"
#include "gpu/Merging.h"
#include "merge/Sampler.h"
#include "ptx/MergedEntry.h"

#include <map>
#include <string>

namespace ceria::test::part_test {

using namespace detail;

namespace {

/// Returns the module's PTX.
std::string assemble_merged(const std::vector<const MergePart*>& parts, Api api) {
    const KernelSource source{"merged", merged_ptx(parts, api), {}, {}};
    const std::vector<unsigned char> binary = assemble(source, source.text);
    CHECK(std::string(binary.begin(), binary.end()).starts_with("\177ELF"));
    return source.text;
}

std::map<std::string, Signature> signatures_of(std::string_view text, std::string_view options = {}) {
    std::map<std::string, Signature> kernels;
    for (const Signature& kernel : compile_cuda(read_kernel_text(text, options, {}), 90).kernels)
        kernels.emplace(kernel.name, kernel);
    return kernels;
}

} // namespace

TEST_CASE("merged modules of generated kernels assemble for three architectures", "[.nvrtc]") {
    const int architecture = GENERATE(75, 80, 90);
    const Sample sample = generate_sample(static_cast<std::uint64_t>(architecture), Api::cuda);
    const StoredProgram program = compile_cuda(read_kernel_text(sample.text, {}, {}), architecture);
    REQUIRE(program.kernels.size() == sample.kernels.size());
    std::map<bool, std::vector<const MergePart*>> by_weight;
    for (const Signature& kernel : program.kernels) {
        CAPTURE(kernel.name, kernel.why_not_fused, kernel.why_not_merged);
        CHECK(kernel.has_flat_form());
        CHECK_FALSE(kernel.shares_variables);
        CHECK((architecture >= 90 || !kernel.may_start_early));
        REQUIRE(kernel.part.exists());
        CHECK(kernel.part.code.find(".nc") == std::string::npos);
        by_weight[kernel.part.is_heavy].push_back(&kernel.part);
    }
    CHECK(by_weight[true].size() == 1);
    for (const auto& [is_heavy, parts] : by_weight) assemble_merged(parts, Api::cuda);
}

TEST_CASE("a kernel that cannot be shown safe to merge says why", "[.nvrtc]") {
    const auto kernels = signatures_of(R"(
        __device__ int calls;
        __device__ __noinline__ int where() { return threadIdx.x; }
        __device__ __noinline__ int meet(int x) { return __syncthreads_count(x); }
        struct Large { int words[120]; };
        __device__ __noinline__ int fib(int n) { return n < 2 ? n : fib(n - 1) * fib(n - 2) + 1; }
        __global__ void recurses(int* x) { *x = fib(*x); }
        __global__ void counts(int* x) { x[0] = ++calls; }
        __global__ void prints(int* x) { printf("%d", x[0]); }
        __global__ void asks(int* x) { x[where()] = 1; }
        __global__ void meets(int* x) { x[0] = meet(x[1]); }
        __global__ void large(Large values, int* x) { x[0] = values.words[3]; }
        __global__ void copies(int* x) { asm volatile("cp.async.wait_all;"); x[0] = 1; }
        __global__ void spins(volatile int* x) { while (x[0] == 0) {} }
        __global__ void locks(int* x) { while (atomicCAS(x, 0, 1) != 0) {} }
        __global__ void tallies(int n, int* x) { for (int i = 0; i < n; ++i) atomicAdd(x + i, 1); }
        __global__ void draws(int* x) { x[1 + atomicAdd(x, 1)] = 1; })");
    const std::map<std::string, std::string> causes{{"counts", "`__device__` variable"},
                                                    {"recurses", "recursive"},
                                                    {"prints", "`printf`"},
                                                    {"asks", "`%tid.x`"},
                                                    {"meets", "other threads"},
                                                    {"large", "448 bytes"},
                                                    {"copies", "`cp.async.wait_all`"},
                                                    {"spins", "other work-groups"},
                                                    {"locks", "other work-groups"}};
    for (const auto& [name, kernel] : kernels) {
        const std::string cause(why_never_merged(kernel));
        CAPTURE(name, cause);
        CHECK(kernel.is_rewritten);
        CHECK(kernel.part.exists() == (!causes.contains(name) || kernel.may_await_groups));
        CHECK((causes.contains(name) ? contains(cause, causes.at(name)) : cause.empty()));
    }
    CHECK(
        signatures_of("__device__ volatile int n = 1; __global__ void k() { while (n) {} }").at("k").may_await_groups);
    CHECK(contains(signatures_of("__global__ void k() {}", "-Xptxas=-O1").at("k").why_not_merged, "assembler"));
}

TEST_CASE("a merged kernel's shared arrays are aligned for vectors, and its waits outlast any kernel", "[.nvrtc]") {
    const Signature kernel = signatures_of(R"(
        __global__ void k(float4* x) {
            __shared__ int count;
            __shared__ float tile[1024];
            reinterpret_cast<float4*>(tile)[threadIdx.x] = x[atomicAdd(&count, 1)];
            __syncthreads();
            x[threadIdx.x].x = tile[count];
        })")
                                 .at("k");
    CHECK(contains(kernel.part.code, "ceria__shared+16"));
    CHECK_FALSE(contains(kernel.part.code, "ceria__shared+4,"));
    CHECK(contains(assemble_merged({&kernel.part}, Api::cuda), ", 86400000000000;"));
}

TEST_CASE("each pointer needs only the alignment of the widest access through it", "[.nvrtc]") {
    const Signature kernel = signatures_of(R"(
        __device__ __noinline__ float first(const float* x) { return reinterpret_cast<const float4*>(x)[int(*x)].w; }
        __global__ void k(const int* index, double* sum, const float* wide, const float* passed, const char* either,
                          const char* bytes, float* unused) {
            const float4 v = reinterpret_cast<const float4*>(wide)[index[threadIdx.x]];
            const char* chosen = v.x > 0 ? either : reinterpret_cast<const char*>(wide);
            atomicAdd(sum, v.y + v.z + v.w + first(passed) + *reinterpret_cast<const short*>(chosen) + bytes[1]);
        })")
                                 .at("k");
    std::vector<std::uint32_t> alignments;
    for (const KernelParameter& parameter : kernel.parameters) alignments.push_back(parameter.data_alignment);
    CHECK(alignments == std::vector<std::uint32_t>{4, 8, 16, 16, 2, 1, 4});
}

TEST_CASE("a kernel starts early only if none of its loads could come before its wait", "[.nvrtc]") {
    const auto kernels = signatures_of(R"(
        __device__ int table[4] = {1, 2, 3, 4};
        __device__ __noinline__ int load(const int* x) { return __ldg(x); }
        __global__ void plain(const int* __restrict__ x, int* __restrict__ y) { *y = *x; }
        __global__ void looks_up(int* x) { *x = __ldg(table + *x); }
        __global__ void calls(int* x) { x[1] = load(x); })");
    for (const auto& [name, kernel] : kernels) {
        CAPTURE(name);
        CHECK(kernel.is_rewritten);
        CHECK(kernel.may_start_early == (name == "plain"));
        CHECK(kernel.shares_variables == (name == "looks_up"));
    }
}

TEST_CASE("a work-group goes on to another task only if no thread can skip a barrier", "[.nvrtc]") {
    using enum MergePart::Sync;
    const auto kernels = signatures_of(R"(
        __shared__ int s[64];
        __global__ void plain(int n, int* x) { if (threadIdx.x < n) x[threadIdx.x] = 1; }
        __global__ void meets(int* x) { s[threadIdx.x] = *x; __syncthreads(); if (s[1]) x[1] = 1; }
        __global__ void leaves(int* x) { if (x[threadIdx.x]) return; s[threadIdx.x] = 1; __syncthreads(); *x = s[1]; }
        __global__ void loops(int* x) { do __syncthreads(); while (--x[threadIdx.x]); }
        __global__ void shuffles(int* x) { if (x[threadIdx.x]) *x = __shfl_sync(~0u, *x, 1); }
        __global__ void names(int* x) { asm volatile("bar.sync 1, 64;"); })",
                                       "-lineinfo");
    std::vector<const MergePart*> parts;
    for (const auto& [name, kernel] : kernels) {
        CAPTURE(name);
        CHECK(kernel.part.sync == (name == "plain" ? never : name == "meets" ? all_alike : freely));
        CHECK((kernel.part.sync != freely || !contains(kernel.part.code, "bar.sync")));
        parts.push_back(&kernel.part);
    }
    assemble_merged(parts, Api::cuda);
}

TEST_CASE("a kernel as NVIDIA's OpenCL writes it finds its range and its memory in its record", "[.nvrtc]") {
    const PtxModule module(R"(.version 8.0
        .target sm_80, texmode_independent
        .address_size 64
        .entry k(.param .u64 .ptr .const .align 4 k_param_0, .param .u64 .ptr .shared .align 4 k_param_1) {
            .reg .b32 %r<4>; .reg .b64 %rd<3>;
            .shared .align 4 .b8 k_$_own[20];
            ld.param.u64 %rd1, [k_param_0]; ld.param.u64 %rd2, [k_param_1];
            mov.b32 %r1, %envreg3; mov.b32 %r2, %envreg7; ld.const.u32 %r3, [%rd1];
            st.shared.u32 [%rd2], %r1; st.shared.u32 [k_$_own+8], %r2; st.shared.u32 [%rd2+4], %r3;
            ret;
        })");
    Signature kernel;
    kernel.name = "k";
    kernel.parameters.emplace_back().space = AddressSpace::constant;
    kernel.parameters.emplace_back().space = AddressSpace::local;
    kernel.row_size = 8;
    kernel.is_rewritten = true;
    add_merge_part(module, "", kernel);
    REQUIRE(kernel.why_not_merged.empty());
    CHECK(kernel.part.shared_bytes == 128);
    CHECK(kernel.part.reads_group_count);
    const std::string ptx = assemble_merged({&kernel.part}, Api::opencl);
    for (const char* gone : {"%envreg", "ld.const", "k_param", "k_$_own"}) CHECK_FALSE(contains(ptx, gone));
}

} // namespace ceria::test::part_test
