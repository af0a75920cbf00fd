#pragma once

#include "gpu/Device.h"
#include "opencl/OpenCl.h"
#include "program/Rewriter.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

namespace ceria::detail {

/// A `cl_kernel` that remembers its small arguments, since along a chain few of them change.
class KernelObject {
public:
    KernelObject() = default;
    explicit KernelObject(cl::Kernel kernel) : kernel_(std::move(kernel)) {}

    [[nodiscard]] cl_kernel get() const { return kernel_(); }

    /// A null `value` is for local memory.
    void set(std::size_t index, std::size_t bytes, const void* value) {
        if (index >= arguments_.size()) arguments_.resize(index + 1);
        Argument next{bytes, 0};
        const bool is_small = value == nullptr || bytes <= sizeof next.bits;
        if (value != nullptr && is_small) std::memcpy(&next.bits, value, bytes);
        if (is_small && arguments_[index] == next) return;
        arguments_[index] = {};
        check(clSetKernelArg(get(), static_cast<cl_uint>(index), bytes, value), "clSetKernelArg");
        arguments_[index] = next;
    }

    /// Takes the device's count of released buffers, since a new one can get the handle of one that was set.
    void forget_if_released(std::uint64_t releases) {
        if (std::exchange(releases_seen_, releases) != releases) arguments_.clear();
    }

    /// Notes a launch, and returns whether PoCL may compile the kernel for it. PoCL has a build for each local size,
    /// with and without a global offset, for small grids and for large ones.
    bool note_shape(const std::array<std::size_t, 3>& global, const std::array<std::size_t, 3>& local,
                    bool has_offset) {
        return shapes_.insert({local, has_offset, std::ranges::max(global) >= UINT16_MAX}).second;
    }

private:
    struct Argument {
        std::size_t bytes = 0; ///< 0 if it is not known.
        std::uint64_t bits = 0;

        friend bool operator==(const Argument&, const Argument&) = default;
    };

    cl::Kernel kernel_;
    std::uint64_t releases_seen_ = 0;
    std::vector<Argument> arguments_;
    std::set<std::tuple<std::array<std::size_t, 3>, bool, bool>> shapes_;
};

/// A kernel of a built program, with a kernel object for each slot and form. They are made when first launched.
class OpenClKernel final : public Kernel {
public:
    OpenClKernel(Signature kernel_signature, std::array<cl::Program, form_count> programs)
        : programs_(std::move(programs)) {
        signature = std::move(kernel_signature);
    }

    KernelObject& object(std::size_t slot, Form form) {
        const auto index = static_cast<std::size_t>(form);
        KernelObject& object = objects_.at(slot)[index];
        if (object.get() == nullptr) {
            cl_int status = CL_SUCCESS;
            const std::string name = form == Form::strand ? strand_name(signature) : signature.name;
            object = KernelObject(cl::Kernel(programs_[index], name.c_str(), &status));
            check(status, "clCreateKernel");
        }
        return object;
    }

private:
    std::array<cl::Program, form_count> programs_;
    std::array<std::array<KernelObject, form_count>, slot_count> objects_;
};

struct OpenClMergedModule final : MergedModule {
    KernelObject entry;
};

} // namespace ceria::detail
