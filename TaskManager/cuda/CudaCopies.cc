// The part of CudaDevice that moves bytes.

#include "cuda/CudaDevice.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

namespace ceria::detail {

namespace {

/// These take about as long as three copies' launches. It is a multiple of every pattern's size.
constexpr std::uint64_t most_set_by_columns = 64 << 10;

} // namespace

void CudaDevice::transfer(Queue queue, End to, End from, const Rect& rect) {
    const auto copy_run = [&](std::uint64_t row, std::uint64_t bytes) {
        const std::uint64_t target = row * rect.to_pitch;
        const std::uint64_t source = row * rect.from_pitch;
        if (from.host != nullptr) {
            CERIA_CU(cuMemcpyHtoDAsync, to.device + target, from.host + source, bytes, stream(queue));
        } else if (to.host != nullptr) {
            CERIA_CU(cuMemcpyDtoHAsync, const_cast<std::byte*>(to.host + target), from.device + source, bytes,
                     stream(queue));
        } else {
            CERIA_CU(cuMemcpyDtoDAsync, to.device + target, from.device + source, bytes, stream(queue));
        }
    };
    if (rect.is_contiguous()) return copy_run(0, rect.bytes());
    // That is every card's `CU_DEVICE_ATTRIBUTE_MAX_PITCH`.
    if (std::max(rect.to_pitch, rect.from_pitch) > INT_MAX) {
        for (std::uint64_t row = 0; row < rect.rows; ++row) copy_run(row, rect.width);
        return;
    }

    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = from.host != nullptr ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    copy.srcHost = from.host;
    copy.srcDevice = from.device;
    copy.srcPitch = rect.from_pitch;
    copy.dstMemoryType = to.host != nullptr ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    copy.dstHost = const_cast<std::byte*>(to.host);
    copy.dstDevice = to.device;
    copy.dstPitch = rect.to_pitch;
    copy.WidthInBytes = rect.width;
    copy.Height = rect.rows;
    CERIA_CU(cuMemcpy2DAsync, &copy, stream(queue));
}

void CudaDevice::upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) {
    const Context::Scope scope(*context_);
    const std::lock_guard lock(host_copies_);
    timed(queue, [&] { transfer(queue, {pointer(to)}, {0, from}, rect); });
    issue(queue, ticket);
}

void CudaDevice::download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) {
    const Context::Scope scope(*context_);
    const std::lock_guard lock(host_copies_);
    timed(queue, [&] { transfer(queue, {0, to}, {pointer(from)}, rect); });
    issue(queue, ticket);
}

void CudaDevice::copy(DeviceAddress to, DeviceAddress from, const Rect& rect) {
    const Context::Scope scope(*context_);
    timed(Queue::run, [&] { transfer(Queue::run, {pointer(to)}, {pointer(from)}, rect); });
}

bool CudaDevice::befriend(std::size_t index, Device& other) {
    auto* const peer = dynamic_cast<CudaDevice*>(&other);
    if (peer == nullptr) return false;
    int can_access = peer->card_ == card_ ? 1 : 0;
    if (can_access == 0 && cu().cuDeviceCanAccessPeer(&can_access, card_, peer->card_) != CUDA_SUCCESS) return false;
    if (can_access != 0) peers_.emplace(index, peer);
    return can_access != 0;
}

void CudaDevice::copy_from_peer(std::size_t peer, DeviceAddress to, DeviceAddress from, const Rect& rect) {
    const Context::Scope scope(*context_);
    const CudaDevice& owner = *peers_.at(peer);
    owner.arenas_[from.arena()]->admit(card_);
    timed(Queue::run, [&] { transfer(Queue::run, {pointer(to)}, {owner.pointer(from)}, rect); });
}

void CudaDevice::fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) {
    const Context::Scope scope(*context_);
    const auto halves_match = [&] {
        return std::ranges::equal(pattern.first(pattern.size() / 2), pattern.last(pattern.size() / 2));
    };
    while (pattern.size() > 1 && halves_match()) pattern = pattern.first(pattern.size() / 2);
    const auto unit = [&]<class Unit>(Unit value, std::size_t offset) {
        std::memcpy(&value, &pattern[offset], sizeof value);
        return value;
    };

    const std::size_t count = bytes / pattern.size();
    CUstream run = stream(Queue::run);
    timed(Queue::run, [&] {
        switch (pattern.size()) {
        case 1: return CERIA_CU(cuMemsetD8Async, pointer(to), unit(std::uint8_t{}, 0), count, run);
        case 2: return CERIA_CU(cuMemsetD16Async, pointer(to), unit(std::uint16_t{}, 0), count, run);
        case 4: return CERIA_CU(cuMemsetD32Async, pointer(to), unit(std::uint32_t{}, 0), count, run);
        default:
            // The driver repeats four bytes at most, so each word of the pattern is set as a column. That is hundreds
            // of times slower than a copy, so only the start is set so, and then doubled until the range is full.
            const std::uint64_t start = std::min(bytes, most_set_by_columns);
            for (std::size_t at = 0; at < pattern.size(); at += 4) {
                CERIA_CU(cuMemsetD2D32Async, pointer(to + at), pattern.size(), unit(std::uint32_t{}, at), 1,
                         start / pattern.size(), run);
            }
            for (std::uint64_t done = start; done < bytes; done *= 2)
                CERIA_CU(cuMemcpyDtoDAsync, pointer(to) + done, pointer(to), std::min(done, bytes - done), run);
        }
    });
}

} // namespace ceria::detail
