#include "Commands.h"
#include "Languages.h"
#include "Native.h"
#include "Trace.h"
#include "cuda/Context.h"
#include "cuda/CudaBackend.h"

#include <ceria/cuda.h>

#include <array>

namespace ceria::model {

namespace {

using namespace detail;

/// The model's own kernel for one output, launched by hand.
struct Module {
    explicit Module(const CudaStream& worker) {
        int major = 0;
        int minor = 0;
        CERIA_CU(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, worker.device);
        CERIA_CU(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, worker.device);
        const StoredProgram program =
            compile_cuda(read_kernel_text(test::as_cuda(kernels_source()), "-x cuda", {}), 10 * major + minor);
        CUmodule loaded = nullptr;
        CERIA_CU(cuModuleLoadData, &loaded, program.original.data());
        module = {loaded, cu().cuModuleUnload};
        const auto one = std::ranges::find(program.kernels, "one", &Signature::name);
        CERIA_CU(cuModuleGetFunction, &kernel, loaded, one->symbol.c_str());
    }

    std::shared_ptr<CUmod_st> module;
    CUfunction kernel = nullptr;
};

/// A native function's rows may lie otherwise than on the host.
template <class T>
Layout layout_on_card(const CudaRange<T>& range) {
    return layout_of({.cols = range.cols, .rows = range.rows, .ld = range.ld, .is_pitched = true});
}

void launch(const CudaStream& worker, Word salt, Word items, Word nx, Word ny, Word nz, Word modes, Word, Word, Word,
            Word, Word, Word, CudaRange<const Word> x, CudaRange<Word> y) {
    Layout of_x = layout_on_card(x);
    Layout of_y = layout_on_card(y);
    Layout unused;
    std::array<void*, 14> arguments{&salt,       &items,    &nx,         &ny,         &nz,           &modes,  &of_x.row,
                                    &of_x.plane, &of_y.row, &of_y.plane, &unused.row, &unused.plane, &x.data, &y.data};
    CERIA_CU(cuLaunchKernel, worker.own<Module>().kernel, 1, 1, 1, 8, 1, 1, 0, worker.stream, arguments.data(),
             nullptr);
    if (const Id thrower = modes >> 16U; thrower != 0) throw Planned(thrower);
}

} // namespace

void register_cuda_native(TaskManager& manager) {
    manager.gpu_register_native(command_of(Code::native, 1), launch);
}

} // namespace ceria::model
