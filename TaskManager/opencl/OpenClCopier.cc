#include "opencl/OpenClCopier.h"

#include <algorithm>
#include <array>

namespace ceria::detail {

namespace {

using Triple = std::array<std::size_t, 3>;

constexpr Triple no_offset{};

Triple origin_of(std::uint64_t offset) {
    return {offset, 0, 0};
}

Triple region_of(const Rect& rect) {
    return {rect.width, rect.rows, 1};
}

/// Whether the buffer ends within the gap after the last row. NVIDIA 580 counts that gap, and refuses the command.
bool overhangs(OpenClCopier::Spot spot, const Rect& rect, std::uint64_t pitch) {
    if (rect.is_contiguous()) return false;
    std::size_t bytes = 0;
    check(clGetMemObjectInfo(spot.buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr), "clGetMemObjectInfo");
    return spot.offset + rect.rows * pitch > bytes;
}

/// Calls `enqueue` with the offsets of both ends and a part of the rectangle: all of it, or else its last row apart.
template <class Enqueue>
void in_parts(bool parts_last_row, const Rect& rect, Device::TicketOut ticket, Enqueue enqueue) {
    if (!parts_last_row) return enqueue(0, 0, rect, ticket);
    const std::uint64_t above = rect.rows - 1;
    enqueue(0, 0, Rect{rect.width, above, rect.to_pitch, rect.from_pitch}, nullptr);
    enqueue(above * rect.to_pitch, above * rect.from_pitch, Rect{rect.width}, ticket);
}

} // namespace

void OpenClCopier::write(Queue queue, Spot to, const std::byte* from, const Rect& rect, Device::TicketOut ticket) {
    in_parts(overhangs(to, rect, rect.to_pitch), rect, ticket, [&](auto to_skip, auto from_skip, auto... part) {
        enqueue_write(queue, to + to_skip, from + from_skip, part...);
    });
}

void OpenClCopier::read(Queue queue, std::byte* to, Spot from, const Rect& rect, Device::TicketOut ticket) {
    in_parts(overhangs(from, rect, rect.from_pitch), rect, ticket, [&](auto to_skip, auto from_skip, auto... part) {
        enqueue_read(queue, to + to_skip, from + from_skip, part...);
    });
}

void OpenClCopier::move(Queue queue, Spot to, Spot from, const Rect& rect, Device::TicketOut ticket) {
    const bool either_overhangs = overhangs(to, rect, rect.to_pitch) || overhangs(from, rect, rect.from_pitch);
    in_parts(either_overhangs, rect, ticket, [&](auto to_skip, auto from_skip, auto... part) {
        enqueue_move(queue, to + to_skip, from + from_skip, part...);
    });
}

void OpenClCopier::enqueue_write(Queue queue, Spot to, const std::byte* from, const Rect& rect,
                                 Device::TicketOut ticket) {
    const auto command = [&](cl_command_queue target, auto... events) {
        if (rect.is_contiguous())
            return clEnqueueWriteBuffer(target, to.buffer, CL_FALSE, to.offset, rect.bytes(), from, events...);
        return clEnqueueWriteBufferRect(target, to.buffer, CL_FALSE, origin_of(to.offset).data(), no_offset.data(),
                                        region_of(rect).data(), rect.to_pitch, 0, rect.from_pitch, 0, from, events...);
    };
    check(queues_.enqueue(queue, ticket, command),
          rect.is_contiguous() ? "clEnqueueWriteBuffer" : "clEnqueueWriteBufferRect");
}

void OpenClCopier::enqueue_read(Queue queue, std::byte* to, Spot from, const Rect& rect, Device::TicketOut ticket) {
    const auto command = [&](cl_command_queue target, auto... events) {
        if (rect.is_contiguous())
            return clEnqueueReadBuffer(target, from.buffer, CL_FALSE, from.offset, rect.bytes(), to, events...);
        return clEnqueueReadBufferRect(target, from.buffer, CL_FALSE, origin_of(from.offset).data(), no_offset.data(),
                                       region_of(rect).data(), rect.from_pitch, 0, rect.to_pitch, 0, to, events...);
    };
    check(queues_.enqueue(queue, ticket, command),
          rect.is_contiguous() ? "clEnqueueReadBuffer" : "clEnqueueReadBufferRect");
}

void OpenClCopier::enqueue_move(Queue queue, Spot to, Spot from, const Rect& rect, Device::TicketOut ticket) {
    const auto command = [&](cl_command_queue target, auto... events) {
        if (rect.is_contiguous())
            return clEnqueueCopyBuffer(target, from.buffer, to.buffer, from.offset, to.offset, rect.bytes(), events...);
        return clEnqueueCopyBufferRect(target, from.buffer, to.buffer, origin_of(from.offset).data(),
                                       origin_of(to.offset).data(), region_of(rect).data(), rect.from_pitch, 0,
                                       rect.to_pitch, 0, events...);
    };
    check(queues_.enqueue(queue, ticket, command),
          rect.is_contiguous() ? "clEnqueueCopyBuffer" : "clEnqueueCopyBufferRect");
}

/// OpenCL refuses a rectangular copy within one buffer unless the pitches are equal, so that goes through another.
void OpenClCopier::copy(DeviceAddress to, DeviceAddress from, const Rect& rect) {
    if (rect.is_contiguous() || to.arena() != from.arena())
        return move(Queue::run, memory_.spot(to), memory_.spot(from), rect);
    const std::uint64_t most_rows = std::max<std::uint64_t>(bounce_bytes / rect.width, 1);
    for (std::uint64_t row = 0; row < rect.rows; row += most_rows) {
        const std::uint64_t rows = std::min(most_rows, rect.rows - row);
        const Spot target = memory_.spot(to + row * rect.to_pitch);
        const Spot source = memory_.spot(from + row * rect.from_pitch);
        if (rows == 1) {
            move(Queue::run, target, source, {rect.width});
        } else {
            move(Queue::run, {bounce_(), 0}, source, {rect.width, rows, rect.width, rect.from_pitch});
            move(Queue::run, target, {bounce_(), 0}, {rect.width, rows, rect.to_pitch, rect.width});
        }
    }
}

void OpenClCopier::fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) {
    const auto command = [&](cl_command_queue target, auto... events) {
        return clEnqueueFillBuffer(target, memory_.arena(to), pattern.data(), pattern.size(), to.offset(), bytes,
                                   events...);
    };
    check(queues_.enqueue(Queue::run, nullptr, command), "clEnqueueFillBuffer");
}

} // namespace ceria::detail
