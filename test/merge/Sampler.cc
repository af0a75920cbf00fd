#include "merge/Sampler.h"

#include <fmt/format.h>

#include <array>
#include <random>

namespace ceria::test {

namespace {

constexpr const char* cuda_words = R"(
typedef unsigned uint;
#define PICK(v, d) (d == 0 ? v.x : d == 1 ? v.y : v.z)
#define LID(d) PICK(threadIdx, d)
#define LSIZE(d) PICK(blockDim, d)
#define GROUP(d) PICK(blockIdx, d)
#define GROUPS(d) PICK(gridDim, d)
#define ID(d) (GROUP(d) * LSIZE(d) + LID(d))
#define SIZE(d) (GROUPS(d) * LSIZE(d))
#define OFFSET(d) 0
#define DIMENSIONS 0
#define SHARED __shared__
#define BARRIER __syncthreads()
#define TABLE __constant__
#define APART __device__ __noinline__
#define atomic_add atomicAdd
#define atomic_cmpxchg atomicCAS
#define as_uint __float_as_uint
#define GLOBAL
#define restrict __restrict__
)";

constexpr const char* opencl_words = R"(
#define LID(d) (uint)get_local_id(d)
#define LSIZE(d) (uint)get_local_size(d)
#define GROUP(d) (uint)get_group_id(d)
#define GROUPS(d) (uint)get_num_groups(d)
#define ID(d) (uint)get_global_id(d)
#define SIZE(d) (uint)get_global_size(d)
#define OFFSET(d) (uint)get_global_offset(d)
#define DIMENSIONS get_work_dim()
#define SHARED local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define TABLE constant
#define APART __attribute__((noinline))
#define GLOBAL global
)";

constexpr const char* common_part = R"(
typedef struct { uint factor; unsigned char small; unsigned long large; } Values;
TABLE uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
APART uint stir(uint x, GLOBAL const uint* more) { return x * primes[x % 8] + more[x % 2048]; }
)";

/// Some statements that change `v`. They have `i`, the item's index in the task, and `me` and `n` for its work-group.
struct Trait {
    const char* code;
    bool is_of_groups = false;
    bool takes_local = false;
    bool needs_whole_warps = false; ///< OpenCL C has no words for these.
    const char* end = nullptr;      ///< How it leaves `v` in `out`, if not as usual.
};

constexpr std::array traits{
    Trait{"v += a[(i * 7 + salt) % 2048];"},
    Trait{"if (v % 5 == 0) return;"},
    Trait{"for (uint k = 0; k < v % 7; ++k) v += b[(v + k) % 2048];"},
    Trait{"v = stir(v, a);"},
    Trait{"v ^= primes[v % 8];"},
    Trait{"v += as_uint((float)sin((float)(v % 1000000) * 37.0f)) + (uint)(1e6 + 1e6 * cos((double)v * 1e9));"},
    Trait{"{ uint own[9]; for (uint k = 0; k < 9; ++k) own[k] = a[(i + k) % 2048]; own[v % 9] = salt; v += own[v / 9 % "
          "9]; }"},
    Trait{"v += SIZE(0) + 3 * SIZE(1) + 5 * SIZE(2);"},
    Trait{R"({ uint many[64];
        _Pragma("unroll") for (uint k = 0; k < 64; ++k) many[k] = a[(i + k) % 2048];
        for (uint round = 0; round < 1 + salt % 2; ++round) {
            _Pragma("unroll") for (uint k = 0; k < 64; ++k) many[k] = many[k] * v + many[(k + 1) % 64];
        }
        _Pragma("unroll") for (uint k = 0; k < 64; ++k) v ^= many[k]; })"},
    Trait{"", false, false, false, "atomic_add(&out[v % 2048], v);"},
    Trait{"", false, false, false,
          "for (uint seen = 0, old; (old = atomic_cmpxchg(&out[i % 256], seen, seen + v)) != seen;) seen = old;"},
    Trait{"v += GROUP(0) + 3 * GROUP(1) + 5 * GROUP(2) + 7 * GROUPS(0) + 11 * GROUPS(1) + 13 * GROUPS(2) + me * n;",
          true},
    Trait{"tile[me] = v; BARRIER; v += tile[n - 1 - me]; BARRIER;", true},
    Trait{"for (uint k = 1; k < n; k *= 2) { tile[me] = v; BARRIER; v += tile[(me + k) % n]; BARRIER; }", true},
    Trait{"{ uint stay = 1 + salt % n; if (me >= stay) return; tile[me] = v; BARRIER; v += tile[stay - 1 - me]; }",
          true},
    Trait{"given[me] = v; tile[me] = ~v; BARRIER; v += given[(me + 1) % n] * tile[n / 2]; BARRIER;", true, true},
    Trait{"SHARED uint wide[5000]; wide[4999 - me] = v; BARRIER; v += wide[5000 - n];", true},
    Trait{"for (int d = 16; d > 0; d /= 2) v += 3 * __shfl_xor_sync(~0u, v, d); v += __ballot_sync(~0u, v & 1);", true,
          false, true},
};
/// So many of the first are light, and may come after any other.
constexpr std::size_t plain_traits = 8;

std::string text_of(const SampleKernel& kernel, const Trait& first, const Trait& second, bool is_cuda,
                    std::mt19937_64& random) {
    const char* const qualifier = random() % 2 == 0 ? "restrict" : "";
    const char* const groups = R"(SHARED uint tile[1024];
    uint me = (LID(2) * LSIZE(1) + LID(1)) * LSIZE(0) + LID(0), n = LSIZE(0) * LSIZE(1) * LSIZE(2);)";
    const char* const row = first.is_of_groups ? "(x2 * SIZE(1) + x1) * SIZE(0)" : "(x2 * 8 + x1) * 32";
    return fmt::format(R"({} void {}(uint salt, Values values, GLOBAL uint* {qualifier} out,
        GLOBAL const uint* {qualifier} a, GLOBAL const uint* {qualifier} b{}) {{
    {}{}
    uint x0 = ID(0) - OFFSET(0), x1 = ID(1) - OFFSET(1), x2 = ID(2) - OFFSET(2), i = {} + x0;
    uint v = a[i] * values.factor + b[2047 - i] + values.small + (uint)(values.large >> 20) + {}u;
    v += ID(0) + 3 * ID(1) + 5 * ID(2) + DIMENSIONS;
    {}
    {}
    {}
}}
)",
                       is_cuda ? "extern \"C\" __global__" : "kernel", kernel.name,
                       kernel.takes_local && !is_cuda ? ", local uint* given" : "",
                       kernel.takes_local && is_cuda ? "extern __shared__ uint given[];" : "",
                       first.is_of_groups ? groups : "", row, random() % 1000, first.code, second.code,
                       first.end != nullptr ? first.end : "out[i] = out[i] * 3 + v;", fmt::arg("qualifier", qualifier));
}

} // namespace

Sample generate_sample(std::uint64_t seed, detail::Api api) {
    const bool is_cuda = api == detail::Api::cuda;
    std::mt19937_64 random(seed);
    Sample sample{std::string(is_cuda ? cuda_words : opencl_words) + common_part, {}};
    for (const Trait& trait : traits) {
        if (trait.needs_whole_warps && !is_cuda) continue;
        const SampleKernel kernel{fmt::format("k{}", sample.kernels.size()), trait.takes_local, trait.needs_whole_warps,
                                  !trait.is_of_groups};
        sample.text += text_of(kernel, trait, traits.at(random() % plain_traits), is_cuda, random);
        sample.kernels.push_back(kernel);
    }
    return sample;
}

} // namespace ceria::test
