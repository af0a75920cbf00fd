#pragma once

#include "gpu/SharedCard.h"
#include "opencl/OpenCl.h"
#include "opencl/OpenClCopier.h"
#include "opencl/OpenClImages.h"
#include "opencl/OpenClInterop.h"
#include "opencl/OpenClLauncher.h"
#include "opencl/OpenClMemory.h"
#include "opencl/OpenClQueues.h"
#include "opencl/PoclInstance.h"
#include "opencl/Quirks.h"

#include <filesystem>
#include <memory>
#include <optional>

namespace ceria::detail {

/// One OpenCL device, in its own context or the program's. It builds programs, and passes other calls on to its parts.
class OpenClDevice final : public Importer {
public:
    struct Options {
        std::filesystem::path cache_dir;
        bool zero_copy = true;
        bool profiles = false;    ///< `time_into` needs it, and it makes every command slower.
        cl::Context context = {}; ///< The program's, or empty.
    };

    OpenClDevice(const cl::Platform& platform, cl::Device device, Options options);

    [[nodiscard]] const DeviceInfo& info() const override { return info_; }
    DeviceLimits open(Api api) override;
    Program build(const KernelSource& source) override;
    std::unique_ptr<MergedModule> merge(Api api, std::span<const MergePart* const> parts) override;
    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) override { return memory_.allocate_pinned(bytes); }

    void resize_arena(std::uint32_t arena, std::uint64_t bytes) override { memory_.resize_arena(arena, bytes); }
    Interop* interop(Api api) override { return api == Api::opencl ? &interop_ : nullptr; }
    void hold(Queue queue, const std::shared_ptr<Ticket>& until) override { queues_.hold(queue, until); }
    void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) override {
        copier_.write(queue, memory_.spot(to), from, rect, ticket);
    }
    void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) override {
        copier_.read(queue, to, memory_.spot(from), rect, ticket);
    }
    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect) override { copier_.copy(to, from, rect); }
    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) override {
        copier_.fill(to, bytes, pattern);
    }
    std::shared_ptr<Image> make_image(Api /*api*/, const ImageShape& shape) override { return images_.make(shape); }
    void load_image(Image& image, const Operand& from) override { images_.load(image, from); }
    void store_image(Image& image, const Operand& to) override { images_.store(image, to); }
    std::exception_ptr call(const Launch& launch) override { return launcher_.call(launch, context_(), device_()); }
    bool launch(std::size_t slot, const Launch& launch, TicketOut ticket) override {
        return launcher_.launch(slot, launch, ticket);
    }
    void launch_merged(const MergedLaunch& launch, TicketOut ticket) override {
        launcher_.launch_merged(launch, ticket);
    }
    void return_loans() override { launcher_.return_loans(); }
    std::shared_ptr<Ticket> mark(Queue queue) override { return queues_.mark(queue); }
    void time_into(Stopwatches* stopwatches) override { queues_.time_into(stopwatches); }
    void drain() noexcept override;

    [[nodiscard]] std::optional<CardId> card() const override;
    [[nodiscard]] bool can_import() const override;
    void import_arena(std::uint32_t arena, SharedMemory memory, std::uint64_t kept) override {
        memory_.import_arena(arena, memory, kept);
    }

private:
    cl::Device device_;
    Options options_;
    DeviceInfo info_;
    Quirks quirks_;
    std::optional<PoclInstance> pocl_instance_;

    // Each part uses those before it.
    cl::Context context_ = options_.context;
    OpenClQueues queues_;
    OpenClMemory memory_{context_, info_};
    OpenClCopier copier_{queues_, memory_};
    OpenClImages images_{context_, queues_, memory_, copier_};
    OpenClLauncher launcher_{quirks_, queues_, memory_, copier_, images_};
    OpenClInterop interop_{context_, device_, queues_, memory_};
};

} // namespace ceria::detail
