#include "cuda/CudaCopier.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

namespace ceria::detail {

namespace {

/// The most bytes that `fill` sets a column at a time, which takes about as long as launching three copies. It is a
/// multiple of every pattern's size.
constexpr std::uint64_t most_set_by_columns = 64 << 10;

} // namespace

/// Host memory that the driver has pinned: its own, or the program's.
class CudaCopier::Pin final : public PinnedBlock {
public:
    Pin(CudaCopier& copier, void* memory, CUresult (*release)(void*))
        : copier_(copier), memory_(memory, {&copier.context_, release}) {}
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() override {
        const std::lock_guard lock(copier_.host_copies_);
        copier_.queues_.drain();
        memory_ = nullptr;
    }

    [[nodiscard]] std::byte* data() const override { return static_cast<std::byte*>(memory_.get()); }

private:
    CudaCopier& copier_;
    Owned<void*> memory_;
};

std::unique_ptr<PinnedBlock> CudaCopier::allocate_pinned(std::size_t bytes) {
    const Context::Scope scope(context_);
    void* memory = nullptr;
    CERIA_CU(cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
    return std::make_unique<Pin>(*this, memory, cu().cuMemFreeHost);
}

/// The driver refuses pages that are read-only, or that the program has pinned itself.
std::unique_ptr<PinnedBlock> CudaCopier::pin_in_place(std::byte* host, std::size_t bytes) {
    const Context::Scope scope(context_);
    if (cu().cuMemHostRegister(host, bytes, CU_MEMHOSTREGISTER_PORTABLE) != CUDA_SUCCESS) return nullptr;
    return std::make_unique<Pin>(*this, host, cu().cuMemHostUnregister);
}

void CudaCopier::transfer(Queue queue, End to, End from, const Rect& rect) {
    const auto copy_run = [&](std::uint64_t row, std::uint64_t bytes) {
        const std::uint64_t target = row * rect.to_pitch;
        const std::uint64_t source = row * rect.from_pitch;
        if (from.host != nullptr) {
            CERIA_CU(cuMemcpyHtoDAsync, to.device + target, from.host + source, bytes, queues_.stream(queue));
        } else if (to.host != nullptr) {
            CERIA_CU(cuMemcpyDtoHAsync, const_cast<std::byte*>(to.host + target), from.device + source, bytes,
                     queues_.stream(queue));
        } else {
            CERIA_CU(cuMemcpyDtoDAsync, to.device + target, from.device + source, bytes, queues_.stream(queue));
        }
    };
    if (rect.is_contiguous()) return copy_run(0, rect.bytes());
    // No card takes a pitch above `INT_MAX`, so such rows are copied one by one.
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
    CERIA_CU(cuMemcpy2DAsync, &copy, queues_.stream(queue));
}

void CudaCopier::upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect,
                        Device::TicketOut ticket) {
    const Context::Scope scope(context_);
    const std::lock_guard lock(host_copies_);
    queues_.timed(queue, [&] { transfer(queue, {pointer(to)}, {0, from}, rect); });
    queues_.issue(queue, ticket);
}

void CudaCopier::download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, Device::TicketOut ticket) {
    const Context::Scope scope(context_);
    const std::lock_guard lock(host_copies_);
    queues_.timed(queue, [&] { transfer(queue, {0, to}, {pointer(from)}, rect); });
    queues_.issue(queue, ticket);
}

void CudaCopier::copy(DeviceAddress to, DeviceAddress from, const Rect& rect) {
    const Context::Scope scope(context_);
    queues_.timed(Queue::run, [&] { transfer(Queue::run, {pointer(to)}, {pointer(from)}, rect); });
}

bool CudaCopier::befriend(std::size_t index, const CudaCopier& peer) {
    const CUdevice card = context_.card();
    int can_access = peer.context_.card() == card ? 1 : 0;
    if (can_access == 0 && cu().cuDeviceCanAccessPeer(&can_access, card, peer.context_.card()) != CUDA_SUCCESS)
        return false;
    if (can_access != 0) peers_.emplace(index, &peer.arenas_);
    return can_access != 0;
}

void CudaCopier::copy_from_peer(std::size_t peer, DeviceAddress to, DeviceAddress from, const Rect& rect) {
    const Context::Scope scope(context_);
    const CudaArenas& owner = *peers_.at(peer);
    owner.memory(from.arena()).admit(context_.card());
    queues_.timed(Queue::run, [&] { transfer(Queue::run, {pointer(to)}, {owner.pointer(from)}, rect); });
}

void CudaCopier::fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) {
    const Context::Scope scope(context_);
    const auto halves_match = [&] {
        return std::ranges::equal(pattern.first(pattern.size() / 2), pattern.last(pattern.size() / 2));
    };
    while (pattern.size() > 1 && halves_match()) pattern = pattern.first(pattern.size() / 2);
    const auto unit = [&]<class Unit>(Unit value, std::size_t offset) {
        std::memcpy(&value, &pattern[offset], sizeof value);
        return value;
    };

    const std::size_t count = bytes / pattern.size();
    CUstream run = queues_.stream(Queue::run);
    queues_.timed(Queue::run, [&] {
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
