#include "cuda/CudaKernel.h"

#include "cuda/FusedEntry.h"
#include "program/MergedLayout.h"

#include <ceria/Error.h>

#include <algorithm>
#include <array>
#include <utility>

namespace ceria::detail {

namespace {

std::size_t attribute_of(CUfunction function, CUfunction_attribute attribute) {
    int value = 0;
    CERIA_CU(cuFuncGetAttribute, &value, attribute, function);
    return value;
}

/// `image` is a binary, or PTX that the driver assembles now.
Owned<CUmodule> load_module(const Context& context, const void* image) {
    std::array<char, 4096> log{};
    std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers so
    std::array<void*, options.size()> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
    CUmodule loaded = nullptr;
    const CUresult result = cu().cuModuleLoadDataEx(&loaded, image, options.size(), options.data(), values.data());
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        throw BuildError("the PTX is newer than NVIDIA's driver: update that, or build with an older toolkit");
    if (result == CUDA_ERROR_INVALID_PTX)
        throw BuildError(std::string("NVIDIA's driver does not take the PTX:\n") + log.data());
    check(result, "cuModuleLoadDataEx");
    return {loaded, {&context, cu().cuModuleUnload}};
}

CUfunction load_function(CUmodule module, const std::string& symbol, std::uint64_t shared_memory) {
    CUfunction function = nullptr;
    CERIA_CU(cuModuleGetFunction, &function, module, symbol.c_str());
    // A launch may ask for 48 KiB at most, unless its kernel has been allowed more.
    const std::size_t left = shared_memory - attribute_of(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    CERIA_CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(left));
    return function;
}

std::vector<CUdeviceptr> find_variables(CUmodule module, Signature& kernel) {
    std::vector<CUdeviceptr> addresses;
    for (const KernelVariable& variable : kernel.variables) {
        const CUresult result =
            cu().cuModuleGetGlobal(&addresses.emplace_back(), nullptr, module, variable.symbol.c_str());
        if (result != CUDA_ERROR_NOT_FOUND) check(result, "cuModuleGetGlobal");
        if (result != CUDA_SUCCESS && variable.is_needed)
            kernel.why_not_run = "the driver cannot find `" + variable.declaration() + "` in its module";
    }
    return addresses;
}

} // namespace

Kernel& CudaKernel::with_extras(const std::vector<ExtraArgument>& extras) {
    std::unique_ptr<CudaKernel>& variant = variants_[extras];
    if (variant) return *variant;
    variant = std::make_unique<CudaKernel>();
    static_cast<Kernel&>(*variant) = *this;
    variant->lone = lone;
    variant->layered = layered;
    variant->flat = flat;
    variant->early = early;
    variant->variable_addresses = variable_addresses;
    variant->signature = with_parameters_for(signature, extras);
    return *variant;
}

Program load_program(const Context& context, StoredProgram stored, std::uint64_t shared_memory) {
    const Context::Scope scope(context);
    const std::shared_ptr<CUmod_st> module = load_module(context, stored.original.data());
    CUmodule loaded = module.get();

    Program program;
    for (Signature& signature : stored.kernels) {
        auto kernel = std::make_unique<CudaKernel>();
        kernel->module = module;
        kernel->lone = load_function(loaded, signature.symbol, shared_memory);
        signature.max_group_size = attribute_of(kernel->lone, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        signature.local_bytes = attribute_of(kernel->lone, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
        if (signature.is_rewritten) {
            kernel->layered = load_function(loaded, layered_symbol(signature.symbol), shared_memory);
            signature.max_rewritten_group_size = attribute_of(kernel->layered, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        }
        if (signature.has_flat_form()) {
            kernel->flat = load_function(loaded, flat_symbol(signature.symbol), shared_memory);
            signature.max_flat_group_size = attribute_of(kernel->flat, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        }
        if (signature.may_start_early) {
            kernel->early = load_function(loaded, early_symbol(signature.symbol), shared_memory);
            signature.may_start_early =
                attribute_of(kernel->early, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) >= signature.max_group_size;
        }
        kernel->variable_addresses = find_variables(loaded, signature);
        kernel->signature = std::move(signature);
        program.kernels.push_back(std::move(kernel));
    }
    return program;
}

std::unique_ptr<MergedModule> load_merged(const Context& context, const StoredProgram& stored) {
    const Context::Scope scope(context);
    auto merged = std::make_unique<CudaMergedModule>();
    merged->module = load_module(context, stored.original.data());
    merged->entry = load_function(merged->module.get(), merged::entry_name, merged::most_shared_bytes + KiB);
    return merged;
}

} // namespace ceria::detail
