#pragma once

// Files that are built with no card, and also run on one.

namespace ceria::test {

inline constexpr const char* program_with_host_code = R"cu(
    #include <algorithm>
    #include <cstdio>
    #include <vector>
    struct Step { short by; double unused; };
    template <class T, int N> __global__ void add(T* x) { x[threadIdx.x] += N; }
    template __global__ void add<float, 1>(float*);
    static __global__ void step(Step step, const unsigned* from, unsigned* to) { to[threadIdx.x] = *from + step.by; }
    namespace { __global__ void twice(unsigned* x) { x[threadIdx.x] *= 2; } }
    __global__ void negate(int by, int* x) { x[threadIdx.x] = by - x[threadIdx.x]; }
    void negate(std::vector<int>& x) { negate<<<1, x.size()>>>(0, x.data()); }
    int main() {
        add<unsigned, 2><<<1, 32>>>(nullptr);
        std::printf("%d\n", cudaDeviceSynchronize());
    })cu";

/// As a person writes it, with names of their own.
inline constexpr const char* written_ptx = R"ptx(// Adds a multiple of each index. No .target is named here.
.version 7.0
.target sm_70
.address_size 64
.visible .entry ramp(.param .u64 data, .param .s32 slope, .param .u64 skipped)
{
    .reg .u32 index, factor, word;
    .reg .u64 address, offset;
    ld.param.u64 address, [data];
    ld.param.u32 factor, [slope];
    ld.param.u64 offset, [skipped];
    cvta.to.global.u64 address, address;
    mov.u32 index, %tid.x;
    .reg .u64 place;
    add.u64 place, address, offset;
    mad.wide.u32 place, index, 4, place;
    ld.global.u32 word, [place];
    mad.lo.u32 word, index, factor, word;
    st.global.u32 [place], word;
    ret;
}
)ptx";

} // namespace ceria::test
