#pragma once

#include "gpu/Device.h"
#include "opencl/OpenCl.h"
#include "opencl/OpenClKernel.h"

#include <array>
#include <filesystem>
#include <memory>
#include <vector>

namespace ceria::detail {

/// One OpenCL device, with a context of its own and three in-order queues.
class OpenClDevice final : public Device {
public:
    struct Options {
        std::filesystem::path cache_dir;
        bool zero_copy = true;
    };

    OpenClDevice(const cl::Platform& platform, cl::Device device, Options options);

    [[nodiscard]] const DeviceInfo& info() const override { return info_; }
    DeviceLimits open() override;
    Program build(const KernelSource& source) override;
    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) override;

    void resize_arena(std::uint32_t arena, std::uint64_t bytes) override;
    void hold(Queue queue, const std::shared_ptr<Ticket>& until) override;
    void upload(Queue queue, DeviceAddress to, std::span<const std::byte> from, TicketOut ticket) override;
    void download(Queue queue, std::span<std::byte> to, DeviceAddress from, TicketOut ticket) override;
    void copy(DeviceAddress to, DeviceAddress from, std::uint64_t bytes) override;
    bool launch(std::size_t slot, const Launch& launch, TicketOut ticket) override;
    std::shared_ptr<Ticket> mark() override;
    void drain() noexcept override;

private:
    struct CommandQueue {
        cl::CommandQueue queue;
        std::vector<cl::Event> holds; ///< For its next command.
    };

    /// A buffer made for one launch. The driver keeps it until the commands that use it have ended.
    struct Loan {
        Operand operand;
        cl::Buffer buffer;
    };

    /// Calls `command(queue, wait count, wait list, event)` with the queue's holds, and returns its status.
    template <class Command>
    cl_int enqueue(Queue queue, TicketOut ticket, Command command);

    cl::Buffer make_buffer(cl_mem_flags flags, std::size_t bytes, void* host = nullptr) const;
    cl_mem lend(const Operand& operand);
    void release_loans();
    void set_arguments(KernelObject& kernel, const Launch& launch);
    void write(Queue queue, cl_mem buffer, std::uint64_t offset, std::span<const std::byte> from, TicketOut ticket);
    void read(Queue queue, std::span<std::byte> to, cl_mem buffer, std::uint64_t offset, TicketOut ticket);
    [[nodiscard]] cl_mem arena(DeviceAddress address) const;
    [[nodiscard]] bool shares_host_memory() const;

    cl::Device device_;
    Options options_;
    DeviceInfo info_;
    cl::Context context_;
    cl::CommandQueue mapping_queue_; ///< Pinned memory is mapped here, so that it never waits for a kernel.
    std::array<CommandQueue, 3> queues_;
    std::vector<cl::Buffer> arenas_;
    std::vector<Loan> loans_;
    std::uint64_t releases_ = 0; ///< Changes whenever a buffer that a kernel may have as an argument is released.
};

} // namespace ceria::detail
