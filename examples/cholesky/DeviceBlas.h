#pragma once

#include <ceria/opencl.h>

#include <cstddef>
#include <memory>
#include <type_traits>

namespace cholesky {

/// The steps on one OpenCL queue, with CLBlast. Each call enqueues its commands and returns.
///
/// All products are `Gemm`s. CLBlast's `Syrk` and `Trsm` allocate on every call, and `Trsm` waits for the device twice
/// for each 16 columns.
class DeviceBlas {
public:
    using Input = ceria::OpenClRange<const double>;
    using Output = ceria::OpenClRange<double>;

    /// Builds CLBlast's kernels, and makes room to work on tiles of up to that side.
    DeviceBlas(const ceria::OpenClQueue& queue, std::size_t tile);
    DeviceBlas(const DeviceBlas&) = delete;
    DeviceBlas& operator=(const DeviceBlas&) = delete;
    ~DeviceBlas();

    void solve(const Input& diagonal, const Input& inverses, const Output& tile);
    void update(const Input& left, const Input& right, const Output& tile);

private:
    struct Release {
        void operator()(cl_mem memory) const { clReleaseMemObject(memory); }
    };
    using Memory = std::unique_ptr<std::remove_pointer_t<cl_mem>, Release>;

    /// c = alpha a bᵀ + beta c
    void multiply(double alpha, const Input& a, const Input& b, double beta, const Output& c);

    cl_command_queue queue_;
    Memory copy_;    ///< Of the tile that is being solved.
    Memory padding_; ///< CLBlast's own scratch, which it would otherwise allocate for each product.
};

} // namespace cholesky
