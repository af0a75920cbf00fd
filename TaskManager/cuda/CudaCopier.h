#pragma once

#include "cuda/Context.h"
#include "cuda/CudaArenas.h"
#include "cuda/CudaQueues.h"
#include "gpu/Device.h"

#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace ceria::detail {

/// Moves bytes to, from and within a card, and pins host memory for that. `Device` has the contracts.
class CudaCopier {
public:
    CudaCopier(const Context& context, CudaQueues& queues, const CudaArenas& arenas)
        : context_(context), queues_(queues), arenas_(arenas) {}

    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes);
    std::unique_ptr<PinnedBlock> pin_in_place(std::byte* host, std::size_t bytes);

    void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, Device::TicketOut ticket);
    void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, Device::TicketOut ticket);
    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect);
    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern);

    bool befriend(std::size_t index, const CudaCopier& peer);
    void copy_from_peer(std::size_t peer, DeviceAddress to, DeviceAddress from, const Rect& rect);

private:
    class Pin;

    /// One end of a copy: host memory if `host` is set.
    struct End {
        CUdeviceptr device = 0;
        const std::byte* host = nullptr;
    };

    [[nodiscard]] CUdeviceptr pointer(DeviceAddress address) const { return arenas_.pointer(address); }
    /// It needs the context current.
    void transfer(Queue queue, End to, End from, const Rect& rect);

    const Context& context_;
    CudaQueues& queues_;
    const CudaArenas& arenas_;
    std::map<std::size_t, const CudaArenas*> peers_;
    std::mutex host_copies_; ///< Keeps new copies out while memory is being unpinned.
};

} // namespace ceria::detail
