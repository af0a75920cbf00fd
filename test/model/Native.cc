#include "Native.h"

#include "Commands.h"
#include "Trace.h"

#include <ceria/opencl.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <type_traits>

namespace ceria::model {

namespace {

// A shape is an offset, the columns and the leading dimension.
constexpr const char* kernel_source = R"(
ulong at(ulong4 shape, uint index) {
    return shape.x + index / shape.y * shape.z + index % shape.y;
}
kernel void native(uint salt, uint items, uint nx, uint ny, uint mode, global const uint* x, ulong4 x_shape,
                   global uint* y, ulong4 y_shape) {
    for (uint i = get_global_id(0); i < ny; i += get_global_size(0))
        update(mode, y + at(y_shape, i), salt + (nx == 0 ? 0 : x[at(x_shape, i % nx)]), i, items);
}
)";

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int(CL_API_CALL*)(Handle)>;

Owned<cl_kernel> build(const OpenClQueue& queue) {
    std::array sources{arithmetic_source, kernel_source};
    cl_int status = CL_SUCCESS;
    const Owned<cl_program> program(
        clCreateProgramWithSource(queue.context, sources.size(), sources.data(), nullptr, &status), clReleaseProgram);
    check_opencl(status, "clCreateProgramWithSource");
    check_opencl(clBuildProgram(program.get(), 1, &queue.device, "", nullptr, nullptr), "clBuildProgram");
    Owned<cl_kernel> kernel(clCreateKernel(program.get(), "native", &status), clReleaseKernel);
    check_opencl(status, "clCreateKernel");
    return kernel;
}

class Kernels {
public:
    cl_kernel of(const OpenClQueue& queue) {
        const std::lock_guard lock(mutex_);
        if (!by_queue_.contains(queue.queue)) by_queue_.emplace(queue.queue, build(queue));
        return by_queue_.at(queue.queue).get();
    }

private:
    std::mutex mutex_;
    std::map<cl_command_queue, Owned<cl_kernel>> by_queue_;
};

template <class T>
cl_ulong4 shape_of(const OpenClRange<T>& range) {
    return {{range.offset, range.cols, range.ld, 0}};
}

template <class... T>
void set_arguments(cl_kernel kernel, const T&... arguments) {
    cl_uint index = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is passed by its own size
    (check_opencl(clSetKernelArg(kernel, index++, sizeof arguments, &arguments), "clSetKernelArg"), ...);
}

} // namespace

void register_native_command(TaskManager& manager) {
    const auto function = [kernels = std::make_shared<Kernels>()](const OpenClQueue& queue, Word salt, Word items,
                                                                  Word /*nx*/, Word /*ny*/, Word /*nz*/, Word modes,
                                                                  Word, Word, Word, Word, Word, Word,
                                                                  OpenClRange<const Word> x, OpenClRange<Word> y) {
        cl_kernel kernel = kernels->of(queue);
        set_arguments(kernel, salt, items, Word(x.size()), Word(y.size()), modes & 0xFFU, x.memory, shape_of(x),
                      y.memory, shape_of(y));
        const std::size_t size = 8;
        check_opencl(clEnqueueNDRangeKernel(queue.queue, kernel, 1, nullptr, &size, &size, 0, nullptr, nullptr),
                     "clEnqueueNDRangeKernel");
        if (const Id thrower = modes >> 16U; thrower != 0) throw Planned(thrower);
    };
    manager.gpu_register_native(command_of(Code::native, 1), function);
}

} // namespace ceria::model
