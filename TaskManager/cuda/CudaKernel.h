#pragma once

#include "cuda/Context.h"
#include "gpu/Device.h"
#include "program/StoredProgram.h"

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

namespace ceria::detail {

class CudaKernel final : public Kernel {
public:
    Kernel& with_extras(const std::vector<ExtraArgument>& extras) override;

    std::shared_ptr<CUmod_st> module;
    CUfunction lone = nullptr;
    CUfunction layered = nullptr; ///< Null unless it `is_rewritten`.
    CUfunction flat = nullptr;    ///< Null unless it `has_flat_form`.
    CUfunction early = nullptr;   ///< Null unless it `may_start_early`.
    /// One for each of its `variables`. It is 0 for one that the linker has dropped.
    std::vector<CUdeviceptr> variable_addresses;

private:
    std::map<std::vector<ExtraArgument>, std::unique_ptr<CudaKernel>> variants_;
};

struct CudaMergedModule final : MergedModule {
    Owned<CUmodule> module;
    CUfunction entry = nullptr;
};

/// Loads a binary into the context, and completes its signatures with what the driver says.
Program load_program(const Context& context, StoredProgram stored, std::uint64_t shared_memory);
std::unique_ptr<MergedModule> load_merged(const Context& context, const StoredProgram& stored);

} // namespace ceria::detail
