#pragma once

#include "gpu/SharedCard.h"
#include "opencl/ExitShortcut.h"
#include "opencl/OpenCl.h"
#include "opencl/OpenClKernel.h"
#include "opencl/OpenClStopwatch.h"
#include "opencl/OpenClTicket.h"
#include "opencl/PoclInstance.h"
#include "opencl/Quirks.h"
#include "support/Bytes.h"

#include <array>
#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

namespace ceria::detail {

/// One OpenCL device, with a context of its own and three in-order queues.
class OpenClDevice final : public Importer {
public:
    struct Options {
        std::filesystem::path cache_dir;
        bool zero_copy = true;
        bool profiles = false; ///< `time_into` needs it, and it makes every command slower.
    };

    OpenClDevice(const cl::Platform& platform, cl::Device device, Options options);

    [[nodiscard]] const DeviceInfo& info() const override { return info_; }
    DeviceLimits open(Api api) override;
    Program build(const KernelSource& source) override;
    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) override;

    void resize_arena(std::uint32_t arena, std::uint64_t bytes) override;
    void hold(Queue queue, const std::shared_ptr<Ticket>& until) override;
    void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) override;
    void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) override;
    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect) override;
    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) override;
    std::exception_ptr call(const Launch& launch) override;
    bool launch(std::size_t slot, const Launch& launch, TicketOut ticket) override;
    void return_loans() override;
    std::shared_ptr<Ticket> mark() override;
    void time_into(Stopwatches* stopwatches) override { stopwatches_ = stopwatches; }
    void drain() noexcept override;

    [[nodiscard]] std::optional<CardId> card() const override;
    [[nodiscard]] bool can_import() const override;
    void import_arena(std::uint32_t arena, SharedMemory memory, std::uint64_t kept) override;

private:
    static constexpr std::size_t bounce_bytes = 4 * MiB;

    struct CommandQueue {
        cl::CommandQueue queue;
        std::vector<cl::Event> holds; ///< For its next command.
    };

    /// A buffer made for one launch. The driver keeps it until the commands that use it have ended.
    struct Loan {
        Operand operand;
        cl::Buffer buffer;
        bool is_copy;

        [[nodiscard]] bool is_returned() const { return is_copy && operand.writes; }
    };

    struct Spot {
        cl_mem buffer;
        std::uint64_t offset;
    };

    enum class Purpose : std::uint8_t {
        work,
        shown_work, ///< The driver reports when it starts to run.
        order,      ///< It only waits, so a trace leaves it out.
        time,       ///< A marker that tells a trace when the queue has got this far.
    };

    /// Calls `command(queue, wait count, wait list, event)` with the queue's holds, and returns its status.
    template <class Command>
    cl_int enqueue(Queue queue, TicketOut ticket, Command command, Purpose purpose = Purpose::work);

    cl::Buffer make_buffer(cl_mem_flags flags, std::size_t bytes, void* host = nullptr) const;
    [[nodiscard]] cl::Buffer wrap_host_memory(void* host, std::size_t bytes) const;
    cl_mem lend(const Operand& operand);
    void read_loans(TicketOut ticket);
    void prepare_guard(const Launch& launch);
    void release_loans();
    void set_arguments(KernelObject& kernel, const Launch& launch);
    void write(Queue queue, Spot to, const std::byte* from, const Rect& rect, TicketOut ticket);
    void read(Queue queue, std::byte* to, Spot from, const Rect& rect, TicketOut ticket);
    void move(Spot to, Spot from, const Rect& rect, TicketOut ticket = nullptr);
    [[nodiscard]] cl::Buffer make_resident_buffer(std::size_t bytes) const;
    [[nodiscard]] Spot spot(DeviceAddress address) const { return {arena(address), address.offset()}; }
    [[nodiscard]] cl_mem arena(DeviceAddress address) const;
    [[nodiscard]] bool shares_host_memory() const;

    cl::Device device_;
    Options options_;
    DeviceInfo info_;
    Quirks quirks_;
    std::optional<PoclInstance> pocl_instance_;
    cl::Context context_;
    cl::CommandQueue mapping_queue_; ///< Pinned memory is mapped here, so that it never waits for a kernel.
    std::array<CommandQueue, 3> queues_;
    std::vector<cl::Buffer> arenas_{DeviceAddress::most_arenas}; ///< Never resized, since threads share it.
    std::array<bool, DeviceAddress::most_arenas> is_imported_{};
    cl::Buffer bounce_;
    std::vector<Loan> loans_;
    std::optional<ExitShortcut> exit_shortcut_; ///< While a guarded launch may be running.
    CompileGuard compiling_;                    ///< Of the last launch that the driver may have compiled for.
    Stopwatches* stopwatches_ = nullptr;
    OpenClStopwatch::Offset clock_offset_;
    std::atomic<std::uint64_t> releases_{
        0}; ///< Changes whenever a buffer that a kernel may have as an argument is released.
};

template <class Command>
cl_int OpenClDevice::enqueue(Queue queue, TicketOut ticket, Command command, Purpose purpose) {
    CommandQueue& target = queues_[static_cast<std::size_t>(queue)];
    static_assert(sizeof(cl::Event) == sizeof(cl_event));
    const cl_event* holds = target.holds.empty() ? nullptr : &target.holds.front()();
    cl::Event event;
    const bool is_timed = stopwatches_ != nullptr && purpose != Purpose::order;
    const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
    const cl_int status = command(target.queue(), static_cast<cl_uint>(target.holds.size()), holds,
                                  ticket == nullptr && !is_timed ? nullptr : &event());
    if (status != CL_SUCCESS) return status;
    if (is_timed) {
        stopwatches_->push_back(std::make_unique<OpenClStopwatch>(event, Interval{start, Clock::now()},
                                                                  purpose == Purpose::time, clock_offset_));
    }
    target.holds.clear();
    if (ticket != nullptr) {
        *ticket = std::make_shared<OpenClTicket>(std::move(event), purpose == Purpose::shown_work,
                                                 queue == Queue::run ? compiling_ : nullptr);
        check(target.queue.flush(), "clFlush");
    }
    return status;
}

} // namespace ceria::detail
