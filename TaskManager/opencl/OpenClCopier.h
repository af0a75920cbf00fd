#pragma once

#include "gpu/Device.h"
#include "opencl/OpenClMemory.h"
#include "opencl/OpenClQueues.h"
#include "support/Bytes.h"

#include <span>

namespace ceria::detail {

/// Moves bytes to, from and within a device. `Device` has the contracts of `copy` and `fill`.
class OpenClCopier {
public:
    using Spot = OpenClMemory::Spot;

    OpenClCopier(OpenClQueues& queues, const OpenClMemory& memory) : queues_(queues), memory_(memory) {}

    /// Makes the buffer that `copy` needs. A device that works in place does without.
    void make_bounce_buffer() { bounce_ = memory_.make_resident_buffer(bounce_bytes); }

    void write(Queue queue, Spot to, const std::byte* from, const Rect& rect, Device::TicketOut ticket);
    void read(Queue queue, std::byte* to, Spot from, const Rect& rect, Device::TicketOut ticket);
    /// Within one buffer it takes only a contiguous `rect`.
    void move(Queue queue, Spot to, Spot from, const Rect& rect, Device::TicketOut ticket = nullptr);
    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect);
    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern);

private:
    static constexpr std::size_t bounce_bytes = 4 * MiB;

    // One command each.
    void enqueue_write(Queue queue, Spot to, const std::byte* from, const Rect& rect, Device::TicketOut ticket);
    void enqueue_read(Queue queue, std::byte* to, Spot from, const Rect& rect, Device::TicketOut ticket);
    void enqueue_move(Queue queue, Spot to, Spot from, const Rect& rect, Device::TicketOut ticket);

    OpenClQueues& queues_;
    const OpenClMemory& memory_;
    cl::Buffer bounce_;
};

} // namespace ceria::detail
