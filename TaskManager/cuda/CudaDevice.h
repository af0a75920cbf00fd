#pragma once

#include "cuda/Context.h"
#include "cuda/CudaArenas.h"
#include "cuda/CudaCapture.h"
#include "cuda/CudaCopier.h"
#include "cuda/CudaGraphs.h"
#include "cuda/CudaInterop.h"
#include "cuda/CudaLauncher.h"
#include "cuda/CudaQueues.h"
#include "gpu/SharedCard.h"
#include "program/StoredProgram.h"

#include <filesystem>
#include <functional>
#include <memory>
#include <utility>

namespace ceria::detail {

/// One card on the driver API, in its primary context. It builds programs, and passes other calls on to its parts.
class CudaDevice final : public Exporter {
public:
    CudaDevice(CUdevice card, std::filesystem::path cache_dir);
    CudaDevice(const CudaDevice&) = delete;
    CudaDevice& operator=(const CudaDevice&) = delete;
    ~CudaDevice() override = default;

    [[nodiscard]] int attribute(CUdevice_attribute attribute) const;
    /// The compute capability as one number, such as 90.
    [[nodiscard]] int architecture() const;

    [[nodiscard]] const DeviceInfo& info() const override { return info_; }
    DeviceLimits open(Api api) override;
    Program build(const KernelSource& source) override;
    std::unique_ptr<MergedModule> merge(Api api, std::span<const MergePart* const> parts) override;
    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) override { return copier_.allocate_pinned(bytes); }
    std::unique_ptr<PinnedBlock> pin_in_place(std::byte* host, std::size_t bytes) override {
        return copier_.pin_in_place(host, bytes);
    }
    void resize_arena(std::uint32_t arena, std::uint64_t bytes) override;
    Interop* interop(Api api) override { return api == Api::cuda ? &interop_ : nullptr; }

    void hold(Queue queue, const std::shared_ptr<Ticket>& until) override { queues_.hold(queue, until); }
    void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) override {
        copier_.upload(queue, to, from, rect, ticket);
    }
    void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) override {
        copier_.download(queue, to, from, rect, ticket);
    }
    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect) override { copier_.copy(to, from, rect); }
    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) override {
        copier_.fill(to, bytes, pattern);
    }

    Device* peer_side() override { return this; }
    bool befriend(std::size_t index, Device& other) override;
    void copy_from_peer(std::size_t peer, DeviceAddress to, DeviceAddress from, const Rect& rect) override {
        copier_.copy_from_peer(peer, to, from, rect);
    }

    std::shared_ptr<Image> make_image(Api api, const ImageShape& shape) override;
    void load_image(Image& image, const Operand& from) override;
    void store_image(Image& image, const Operand& to) override;

    bool launch(std::size_t /*slot*/, const Launch& launch, TicketOut ticket) override {
        return launcher_.launch(launch, ticket);
    }
    void launch_merged(const MergedLaunch& launch, TicketOut ticket) override {
        launcher_.launch_merged(launch, ticket);
    }
    [[nodiscard]] bool keeps_graphs(Api /*api*/) const override { return true; }
    bool replay(const command::Replay& replay) override { return graphs_.replay(replay); }
    bool repeat(const command::Replay& replay) override { return graphs_.repeat(replay); }
    std::exception_ptr call(const Launch& launch) override { return launcher_.call(launch); }
    std::exception_ptr call_in_replay(const Launch& launch, Queue routed) override {
        return capture_.call(launch, routed);
    }
    void return_loans() override {}
    std::shared_ptr<Ticket> mark(Queue queue) override { return queues_.mark(queue); }
    void time_into(Stopwatches* stopwatches) override { queues_.time_into(stopwatches); }
    void drain() noexcept override { queues_.drain(); }

    [[nodiscard]] CardId uuid() const override;
    [[nodiscard]] bool can_export() const override;
    void replace_arena(std::uint32_t arena, std::uint64_t bytes) override { arenas_.replace(arena, bytes); }
    SharedMemory export_arena(std::uint32_t arena) override { return arenas_.memory(arena).share(); }

private:
    /// Takes the build from the cache, or calls `make` and stores what that gives. The flag is true for the first.
    std::pair<StoredProgram, bool> cached(const KernelSource& source, const std::function<StoredProgram()>& make) const;

    std::filesystem::path cache_dir_;
    DeviceInfo info_;
    std::uint64_t shared_memory_ = 0;

    // Each part uses those before it.
    Context context_;
    CudaQueues queues_{context_};
    CudaArenas arenas_{context_};
    CudaCopier copier_{context_, queues_, arenas_};
    CudaLauncher launcher_{context_, queues_, arenas_};
    CudaCapture capture_{context_, queues_, launcher_};
    CudaGraphs graphs_{context_, queues_, arenas_, launcher_, capture_};
    CudaInterop interop_{context_, queues_, arenas_};
};

} // namespace ceria::detail
