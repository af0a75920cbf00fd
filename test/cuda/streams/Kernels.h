#pragma once

// What nvcc compiles into the test.

#include <ceria/cuda.h>

#include <cstddef>

namespace stream_test {

/// Launches `x = x * factor + addend` on the stream.
void launch_affine(CUstream_st* stream, unsigned factor, unsigned addend, unsigned* x, std::size_t count);

/// The same as a native function.
void affine_on(const ceria::CudaStream& worker, unsigned factor, unsigned addend, ceria::CudaRange<unsigned> x);

} // namespace stream_test
