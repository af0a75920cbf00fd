#pragma once

#include "opencl/ProgramBuilder.h"

#include <algorithm>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace ceria::test {

/// The first GPU, or else the first device, driven without the scheduler.
struct ProgramBuilderRig {
    cl::Device device = pick_device();
    cl::Context context{device};
    cl::CommandQueue queue{context, device};

    static cl::Device pick_device() {
        std::vector<cl::Platform> platforms;
        cl::Platform::get(&platforms);
        for (const cl_device_type type :
             std::initializer_list<cl_device_type>{CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL}) {
            for (const cl::Platform& platform : platforms) {
                std::vector<cl::Device> devices;
                platform.getDevices(type, &devices);
                if (!devices.empty()) return devices.front();
            }
        }
        throw std::runtime_error("these tests need an OpenCL device");
    }

    [[nodiscard]] detail::BuiltProgram build_text(std::string_view text, std::string_view options = {}) const {
        return detail::build_program(context, device, detail::read_kernel_text(text, options, {}), {});
    }

    [[nodiscard]] detail::BuiltProgram build_file(const std::filesystem::path& file, std::string_view options = {},
                                                  const std::filesystem::path& cache = {}) const {
        return detail::build_program(context, device, detail::read_kernel_file(file, options, {}), cache);
    }

    template <class T>
    [[nodiscard]] cl::Buffer upload(std::vector<T> data) const {
        return {context, CL_MEM_COPY_HOST_PTR, std::span(data).size_bytes(), data.data()};
    }

    [[nodiscard]] std::vector<int> download(const cl::Buffer& buffer) const {
        std::vector<int> data(buffer.getInfo<CL_MEM_SIZE>() / sizeof(int));
        detail::check(queue.enqueueReadBuffer(buffer, CL_TRUE, 0, std::span(data).size_bytes(), data.data()), "read");
        return data;
    }

    void launch(const cl::Kernel& kernel, const cl::NDRange& offset, const cl::NDRange& global,
                const cl::NDRange& local) const {
        detail::check(queue.enqueueNDRangeKernel(kernel, offset, global, local), "launch");
    }

    static const detail::Signature& signature(const detail::BuiltProgram& program, std::string_view name) {
        const auto found = std::ranges::find(program.kernels, name, &detail::Signature::name);
        if (found == program.kernels.end()) throw std::runtime_error("no kernel " + std::string(name));
        return *found;
    }
};

} // namespace ceria::test
