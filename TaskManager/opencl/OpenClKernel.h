#pragma once

#include "gpu/Device.h"
#include "opencl/OpenCl.h"

#include <array>
#include <cstddef>
#include <utility>

namespace ceria::detail {

/// A kernel of a built program, with a kernel object for each slot and form. They are made when first launched.
class OpenClKernel final : public Kernel {
public:
    OpenClKernel(Signature kernel_signature, cl::Program original, cl::Program rewritten)
        : programs_{std::move(original), std::move(rewritten)} {
        signature = std::move(kernel_signature);
    }

    cl_kernel object(std::size_t slot, Form form) {
        const auto index = static_cast<std::size_t>(form);
        cl::Kernel& kernel = objects_.at(slot)[index];
        if (kernel() == nullptr) {
            cl_int status = CL_SUCCESS;
            kernel = cl::Kernel(programs_[index], signature.name.c_str(), &status);
            check(status, "clCreateKernel");
        }
        return kernel();
    }

private:
    std::array<cl::Program, 2> programs_;
    std::array<std::array<cl::Kernel, 2>, slot_count> objects_;
};

} // namespace ceria::detail
