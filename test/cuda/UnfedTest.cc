// These need the toolkit and no card.

#include "cuda/Builds.h"

#include <map>
#include <string>

namespace unfed_test {

namespace {

/// Why each kernel cannot run, by its name.
std::map<std::string, std::string> causes_in(std::string_view text, std::string_view options) {
    std::map<std::string, std::string> causes;
    for (const auto& [name, kernel] : ceria::test::kernels_of(text, options)) causes.emplace(name, kernel.why_not_run);
    return causes;
}

void check_all_run(const std::map<std::string, std::string>& causes, std::initializer_list<const char*> names) {
    for (const char* name : names) {
        CAPTURE(name);
        CHECK(causes.at(name).empty());
    }
}

} // namespace

TEST_CASE("a CUDA kernel is refused if it reaches a __constant__ that has no initialiser", "[.nvrtc]") {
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
        CHECK_HOLDS(causes.at(name), "the __constant__ variable `weights`");
    }
    CHECK_HOLDS(causes.at("scoped"), "`filter::gain`");
    CHECK_HOLDS(causes.at("hidden"), "`made`");
    check_all_run(causes, {"apart", "zeroed"});
}

TEST_CASE("a CUDA kernel is refused if it reads a __device__ variable that nothing sets", "[.nvrtc]") {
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
    CHECK_HOLDS(causes.at("unset"), "the __device__ variable `lookup`");
    check_all_run(causes, {"prepare", "through", "use", "count"});
}

TEST_CASE("a CUDA kernel is refused if it needs a texture, or a pointer from inside an argument", "[.nvrtc]") {
    const auto causes = causes_in(R"cu(
        struct View { int n; float* data; };
        struct Nest { View views[4]; };
        struct Sampler { cudaTextureObject_t texture; };
        struct Shift { size_t bytes; };
        struct Node { Node* next; float value; };
        __device__ __noinline__ void clear(View v) { v.data[threadIdx.x] = 0; }
        __global__ void texture(float* x, cudaTextureObject_t t) { *x = tex1Dfetch<float>(t, threadIdx.x); }
        __global__ void wrapped(float* x, Sampler s) { *x = tex2D<float>(s.texture, 0, 0); }
        __global__ void surface(float a, cudaSurfaceObject_t s) { surf1Dwrite(a, s, 0); }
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
    for (const char* name : {"texture", "wrapped", "surface"}) {
        CAPTURE(name);
        CHECK_HOLDS(causes.at(name), "parameter 2, `");
        CHECK_HOLDS(causes.at(name), "is or holds a texture or surface object");
    }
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

} // namespace unfed_test
