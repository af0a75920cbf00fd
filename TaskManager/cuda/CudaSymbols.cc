#include "cuda/CudaSymbols.h"

#include "cuda/CudaKernel.h"

namespace ceria::detail {

namespace {

/// Kernels that read only constants do not take turns, so some may want this one's own value on a side queue.
bool may_be_read_aside(const KernelVariable& variable) {
    return variable.is_constant && !variable.is_unset;
}

template <class Visit>
void for_each_side_queue(Visit visit) {
    for (std::size_t side = index_of(Queue::side); side < queue_count; ++side) visit(static_cast<Queue>(side));
}

} // namespace

/// It leaves out a variable that the linker has dropped, since no kernel uses that.
template <class Visit>
void CudaSymbols::for_each_symbol(const Launch& launch, Visit visit) {
    const auto& kernel = static_cast<const CudaKernel&>(*launch.kernel);
    for (std::size_t i = 0; i < launch.operands.size(); ++i) {
        const KernelParameter& parameter = kernel.signature.parameters[i];
        if (parameter.space != AddressSpace::symbol) continue;
        if (const CUdeviceptr address = kernel.variable_addresses[parameter.variable]; address != 0)
            visit(kernel.signature.variables[parameter.variable], address, launch.operands[i]);
    }
}

void CudaSymbols::copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
    if (bytes != 0) CERIA_CU(cuMemcpyDtoDAsync, to, from, bytes, queues_.stream(Queue::run));
}

void CudaSymbols::set(const Launch& launch) {
    for_each_symbol(launch, [&](const KernelVariable& variable, CUdeviceptr address, const Operand& range) {
        if (may_be_read_aside(variable))
            for_each_side_queue([&](Queue side) { queues_.hold(Queue::run, queues_.mark(side)); });
        if (!variable.is_unset) {
            const CudaAllocation& own = own_values_.try_emplace(address, context_, variable.bytes).first->second;
            copy(own.address(), address, variable.bytes);
        } else if (range.bytes < variable.bytes) {
            CERIA_CU(cuMemsetD8Async, address + range.bytes, 0, variable.bytes - range.bytes,
                     queues_.stream(Queue::run));
        }
        if (range.reads) copy(address, arenas_.pointer(range.address), range.bytes);
    });
}

void CudaSymbols::reset(const Launch& launch, bool has_run) {
    for_each_symbol(launch, [&](const KernelVariable& variable, CUdeviceptr address, const Operand& range) {
        if (has_run && range.writes) copy(arenas_.pointer(range.address), address, range.bytes);
        if (!variable.is_unset) copy(address, own_values_.at(address).address(), variable.bytes);
        if (!may_be_read_aside(variable)) return;
        const std::shared_ptr<Ticket> restored = queues_.mark(Queue::run);
        for_each_side_queue([&](Queue side) { queues_.hold(side, restored); });
    });
}

} // namespace ceria::detail
