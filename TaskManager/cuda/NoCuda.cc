// The back end of a library that was built without the CUDA toolkit.

#include "cuda/CudaBackend.h"

#include <ceria/Error.h>

namespace ceria::detail {

std::vector<std::unique_ptr<Device>> find_cuda_devices(const Config& /*config*/) {
    return {};
}

std::string why_no_cuda() {
    return "Ceria was built without CUDA: install the toolkit, 12 or later, and build it again";
}

StoredProgram compile_cuda(const KernelSource& source, int /*architecture*/) {
    throw BuildError(source.name + " does not build: " + why_no_cuda());
}

StoredProgram compile_cuda_ahead(const KernelSource& source, int architecture) {
    return compile_cuda(source, architecture);
}

} // namespace ceria::detail
