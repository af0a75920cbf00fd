// These need the toolkit and no card.

#include "cuda/Builds.h"
#include "program/ExtraArguments.h"

#include <map>
#include <string>

namespace needs_test {

namespace {

/// Why each kernel cannot run with values and ranges alone, by its name.
std::map<std::string, std::string> causes_in(std::string_view text, std::string_view options) {
    std::map<std::string, std::string> causes;
    for (const auto& [name, kernel] : ceria::test::kernels_of(text, options))
        causes.emplace(name, kernel.why_not_run + ceria::test::symbols_needed_by(kernel));
    return causes;
}

void check_all_run(const std::map<std::string, std::string>& causes, std::initializer_list<const char*> names) {
    for (const char* name : names) {
        CAPTURE(name);
        CHECK(causes.at(name).empty());
    }
}

} // namespace

TEST_CASE("a CUDA kernel needs a symbol if it reaches a __constant__ that has no initialiser", "[.nvrtc]") {
    const auto causes = causes_in(R"cu(
        __constant__ float weights[4];
        __constant__ float primes[2] = {2, 3}, zeros[2] = {0, 0};
        __constant__ float __align__(16) none[4]{};
        __constant__ const float* alias = weights;
        namespace filter { static __constant__ float gain; __constant__ float bias = 0; }
        #define DECLARE(name) __constant__ int name
        DECLARE(made);
        __device__ __noinline__ float inner(int i) { return weights[i]; }
        __device__ __noinline__ float outer(int i) { return 2 * inner(i); }
        __device__ __noinline__ float prime(int i) { return primes[i]; }
        __device__ float (*const table[])(int) = {prime, inner};
        __global__ void direct(float* x) { *x = weights[threadIdx.x]; }
        __global__ void helped(float* x) { *x = outer(threadIdx.x); }
        __global__ void pointed(float* x) { *x = alias[threadIdx.x]; }
        __global__ void chosen(float* x) { *x = table[threadIdx.x](0); }
        __global__ void scoped(float* x) { *x *= filter::gain; }
        __global__ void hidden(int* x) { *x = made; }
        __global__ void apart(float* x) { float gain = 2, weights = 3; *x = prime(threadIdx.x) * gain + weights; }
        __global__ void zeroed(float* x) { *x = zeros[threadIdx.x] + none[threadIdx.x] + filter::bias; })cu",
                                  GENERATE("", "-lineinfo", "-G"));
    for (const char* name : {"direct", "helped", "pointed", "chosen"}) {
        CAPTURE(name);
        CHECK(causes.at(name) == "__constant__ weights");
    }
    CHECK(causes.at("scoped") == "__constant__ filter::gain");
    CHECK(causes.at("hidden") == "__constant__ made");
    check_all_run(causes, {"apart", "zeroed"});
}

TEST_CASE("a CUDA kernel needs a symbol if it reads a __device__ variable that nothing sets", "[.nvrtc]") {
    const auto causes = causes_in(R"cu(
        __device__ float lookup[8], filled[8], lent[8], published[8];
        __device__ float* board;
        __device__ unsigned calls, flag = 0;
        __device__ __noinline__ float get(const float* from, int i) { return from[i]; }
        __device__ __noinline__ void put(float* to, int i) { to[i] = 1; }
        __global__ void unset(float* x) { *x = get(lookup, threadIdx.x); }
        __global__ void prepare() { filled[threadIdx.x] = 1; put(lent, threadIdx.x); board = published; }
        __global__ void through() { board[threadIdx.x] = 1; }
        __global__ void use(float* x) { *x = filled[threadIdx.x] + lent[threadIdx.x] + published[threadIdx.x] + flag; }
        __global__ void count(unsigned* x) { static unsigned own; *x = atomicAdd(&calls, 1) + own; printf("%u", *x); })cu",
                                  GENERATE("", "-lineinfo", "-G"));
    CHECK(causes.at("unset") == "__device__ lookup");
    check_all_run(causes, {"prepare", "through", "use", "count"});
}

TEST_CASE("a CUDA kernel's instructions say which images it takes", "[.nvrtc]") {
    using namespace ceria::detail;
    const auto kernels = ceria::test::kernels_of(R"cu(
        typedef unsigned long long Handle;
        __constant__ double gain;
        __constant__ short table[3][5];
        __device__ __noinline__ float fetch(Handle t) { return tex2D<float>(t, 0, 0); }
        __global__ void all(Handle a, size_t n, Handle b, Handle c, Handle d, Handle e, Handle f, float* x) {
            x[n] = fetch(a) + tex1Dfetch<int>(b, 0) + tex3D<float>(c, 0, 0, 0) + tex2DLayered<float>(d, 0, 0, 0) +
                   surf1Dread<float>(e, 0) + gain * table[n][1];
            surf2Dwrite(1.0f, f, 0, 0);
        })cu",
                                                 GENERATE("", "-G"));
    const Signature& all = kernels.at("all");
    std::vector<std::string> seen;
    for (const KernelParameter& parameter : all.parameters) {
        if (parameter.space != AddressSpace::image) continue;
        const Scalar read = parameter.type.scalar;
        seen.push_back(parameter.declaration +
                       (read == Scalar::f32   ? " of floats"
                        : read == Scalar::u32 ? " of integers"
                                              : "") +
                       (parameter.is_const ? "" : ", written"));
    }
    CHECK(seen ==
          std::vector<std::string>{"2-D cudaTextureObject_t of floats", "1-D indexed cudaTextureObject_t of integers",
                                   "3-D cudaTextureObject_t of floats", "2-D layered cudaTextureObject_t of floats",
                                   "1-D cudaSurfaceObject_t", "2-D cudaSurfaceObject_t, written"});
    CHECK(all.parameters.at(1).space == AddressSpace::value);
    CHECK(all.why_not_run.empty());
    CHECK_FALSE(all.part.exists());
    REQUIRE(all.variables.size() == 2);
    CHECK((all.variables[0].bytes == 8 && all.variables[0].scalar == Scalar::f64));
    CHECK((all.variables[1].bytes == 30 && all.variables[1].scalar == Scalar::none));

    const std::array<ExtraArgument, 4> extras{{{0, AddressSpace::symbol, 1},
                                               {2, AddressSpace::sampler},
                                               {5, AddressSpace::sampler},
                                               {11, AddressSpace::symbol, 0}}};
    const Signature fed = with_parameters_for(all, extras);
    CHECK(fed.parameters.front().declaration == "__constant__ table");
    CHECK(fed.parameters.back().declaration == "__constant__ gain");
    CHECK(fed.row_size == all.row_size);
    CHECK(fed.parameters.front().row_offset >= fed.parameters[10].row_offset + 8);
    CHECK((sampler_for(fed.parameters, 1) == 2 && sampler_for(fed.parameters, 4) == 5 &&
           sampler_for(fed.parameters, 7) == 5));
}

TEST_CASE("a CUDA kernel is refused if it needs a texture or a pointer from inside an argument or a variable",
          "[.nvrtc]") {
    const auto causes = causes_in(R"cu(
        struct View { int n; float* data; };
        struct Nest { View views[4]; };
        struct Sampler { cudaTextureObject_t texture; };
        struct Shift { size_t bytes; };
        struct Node { Node* next; float value; };
        __device__ __noinline__ void clear(View v) { v.data[threadIdx.x] = 0; }
        __constant__ View shared_view;
        __constant__ Shift offset;
        __device__ cudaTextureObject_t kept;
        __global__ void cube(float* x, cudaTextureObject_t t) { *x = texCubemap<float>(t, 0, 0, 1); }
        __global__ void wrapped(float* x, Sampler s) { *x = tex2D<float>(s.texture, 0, 0); }
        __global__ void stored(float* x) { *x = tex2D<float>(kept, 0, 0); }
        __global__ void viewed() { shared_view.data[threadIdx.x] = 1; }
        __global__ void shifted(char* x) { x[offset.bytes] = 1; }
        __global__ void rows(int i, float** x) { x[i][threadIdx.x] = 1; }
        __global__ void fixed_rows(int i, const float* const* __restrict__ x) {}
        __global__ void member(Shift s, View v) { v.data[s.bytes] = 1; }
        __global__ void helped(int, View v) { clear(v); }
        __global__ void nested(int i, Nest nest) { nest.views[i].data[0] = 1; }
        __global__ void ranged(float* x, const View* v) { *x = v[threadIdx.x].data[0]; }

        __global__ void unfollowed(const View* v, int* n) { *n = v->n; }
        __global__ void offsets(char* x, Shift s, const Shift* more) { x[s.bytes] = x[more->bytes]; }
        __global__ void own_view(float* x, Shift s) { clear({int(s.bytes), x}); }
        __global__ void seed(unsigned long long seed, unsigned long long* x) { x[seed] = seed; }
        __global__ void heap(Shift s) { char* p = (char*)malloc(8); if (p) p[s.bytes] = 1; }
        __global__ void links(Node* nodes, int i, int j) { nodes[i].next = nodes; nodes[j].next->value = 1; })cu",
                                  GENERATE("", "-lineinfo", "-G"));
    CHECK_HOLDS(causes.at("wrapped"), "parameter 2, `Sampler`, holds a texture or surface object");
    CHECK_HOLDS(causes.at("cube"), "is a cube map");
    CHECK_HOLDS(causes.at("stored"), "finds a texture or surface object in memory");
    CHECK_HOLDS(causes.at("viewed"), "`__constant__ shared_view` holds pointers");
    CHECK(causes.at("shifted") == "__constant__ offset");
    for (const char* name : {"rows", "fixed_rows", "member", "helped", "nested", "ranged"}) {
        CAPTURE(name);
        CHECK_HOLDS(causes.at(name), "parameter 2, `");
        CHECK_HOLDS(causes.at(name), "holds pointers");
    }
    check_all_run(causes, {"unfollowed", "offsets", "own_view", "seed", "heap", "links"});
}

TEST_CASE("kernels built on the toolkit's libraries are not refused", "[.nvrtc]") {
    const auto causes = causes_in(R"cu(
        #include <cooperative_groups.h>
        #include <cub/block/block_radix_sort.cuh>
        #include <cassert>
        struct Pair { size_t key; double value; };
        __global__ void sort(Pair* pairs, Pair first) {
            using Sort = cub::BlockRadixSort<size_t, 64, 1, double>;
            __shared__ Sort::TempStorage room;
            size_t keys[] = {pairs[threadIdx.x].key + first.key};
            double values[] = {sin(pairs[threadIdx.x].value)};
            assert(keys[0] != 0);
            Sort(room).Sort(keys, values);
            cooperative_groups::this_thread_block().sync();
            pairs[threadIdx.x] = {keys[0], values[0]};
        })cu",
                                  "");
    check_all_run(causes, {"sort"});
}

} // namespace needs_test
