#pragma once

#include "gpu/Device.h"
#include "opencl/ExitShortcut.h"
#include "opencl/OpenClCopier.h"
#include "opencl/OpenClImages.h"
#include "opencl/OpenClKernel.h"
#include "opencl/OpenClMemory.h"
#include "opencl/OpenClQueues.h"
#include "opencl/Quirks.h"

#include <exception>
#include <optional>
#include <vector>

namespace ceria::detail {

/// Runs kernels and native functions on a device, and lends them buffers for their ranges. `Device` has the contracts.
class OpenClLauncher {
public:
    OpenClLauncher(const Quirks& quirks, OpenClQueues& queues, OpenClMemory& memory, OpenClCopier& copier,
                   OpenClImages& images)
        : quirks_(quirks), queues_(queues), memory_(memory), copier_(copier), images_(images) {}

    bool launch(std::size_t slot, const Launch& launch, Device::TicketOut ticket);
    void launch_merged(const MergedLaunch& launch, Device::TicketOut ticket);
    std::exception_ptr call(const Launch& launch, cl_context context, cl_device_id device);
    void return_loans();
    /// Drops the lent buffers, and copies nothing back from them.
    void release_loans();

private:
    /// A buffer made for one launch. The driver keeps it until the commands that use it have ended.
    struct Loan {
        Operand operand;
        cl::Buffer buffer;
        bool is_copy;

        [[nodiscard]] bool is_returned() const { return is_copy && operand.writes; }
    };

    cl_mem lend(const Operand& operand);
    void read_loans(Device::TicketOut ticket);
    void prepare_guard(const Launch& launch);
    void set_arguments(KernelObject& kernel, const Launch& launch, cl_mem table);
    bool launch_as_flat(std::size_t slot, const Launch& lone, Device::TicketOut ticket);
    bool enqueue(std::size_t slot, const Launch& launch, cl_mem table, Device::TicketOut ticket);

    const Quirks& quirks_;
    OpenClQueues& queues_;
    OpenClMemory& memory_;
    OpenClCopier& copier_;
    OpenClImages& images_;
    Queue queue_ = Queue::run; ///< Of the last launch, and so of its loans.
    std::vector<Loan> loans_;
    std::optional<ExitShortcut> exit_shortcut_; ///< While a guarded launch may be running.
};

} // namespace ceria::detail
