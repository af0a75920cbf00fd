#include "gpu/SharedCard.h"

#include "gpu/Command.h"
#include "gpu/Interop.h"
#include "support/SpinLock.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

using namespace std::chrono_literals;

/// One side at a time has commands in flight. The two have no queue or event in common, so turning from one to the
/// other waits for all that the first has been given.
class SharedCard final : public Device {
public:
    SharedCard(std::unique_ptr<Importer> opencl, std::unique_ptr<Exporter> cuda)
        : cuda_(std::move(cuda)), opencl_(std::move(opencl)), info_(opencl_->info()) {
        info_.backend = fmt::format("{}+{}", name_of(Api::opencl), name_of(Api::cuda));
    }

    [[nodiscard]] const DeviceInfo& info() const override { return info_; }

    DeviceLimits open(Api api) override {
        const DeviceLimits limits = side(api).open(api);
        const std::lock_guard lock(mutex_);
        if (!is_open_[Api::opencl] && !is_open_[Api::cuda]) {
            first_ = current_ = api;
            waits_asleep_ = limits.waits_asleep;
        }
        is_open_[api] = true;
        return limits;
    }

    Program build(const KernelSource& source) override { return side(source.api).build(source); }
    std::unique_ptr<MergedModule> merge(Api api, std::span<const MergePart* const> parts) override {
        return side(api).merge(api, parts);
    }

    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) override {
        if (first_ == Api::cuda) return cuda_->allocate_pinned(bytes);
        auto block = std::make_unique<Block>(*this, opencl_->allocate_pinned(bytes), bytes);
        const std::lock_guard lock(mutex_);
        if (is_open_[Api::cuda]) {
            block->pin_for_cuda();
        } else {
            blocks_unknown_to_cuda_.insert(block.get());
        }
        return block;
    }

    std::unique_ptr<PinnedBlock> pin_in_place(std::byte* host, std::size_t bytes) override {
        return side(first_).pin_in_place(host, bytes);
    }

    void resize_arena(std::uint32_t number, std::uint64_t bytes) override {
        const std::lock_guard lock(mutex_);
        free_arena(number);
        if (bytes == 0) return;
        Arena arena{bytes, is_open_[Api::cuda] ? Api::cuda : Api::opencl};
        side(*arena.owner).resize_arena(number, bytes);
        arenas_.emplace(number, arena);
        if (arena.owner == Api::opencl || !is_open_[Api::opencl]) return;
        try {
            share(number, arenas_.at(number));
        } catch (...) {
            free_arena(number);
            throw;
        }
    }

    /// OpenCL's context here is Ceria's own, so the program has no queue in it.
    Interop* interop(Api api) override { return api == Api::cuda ? cuda_->interop(api) : nullptr; }
    [[nodiscard]] bool takes_turns() override {
        const std::lock_guard lock(mutex_);
        return is_open_[Api::opencl] && is_open_[Api::cuda];
    }

    /// A ticket of the other side has ended.
    void hold(Queue queue, const std::shared_ptr<Ticket>& until) override {
        if (until->api == current_) side(current_).hold(queue, until);
    }
    void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) override {
        copier(to).upload(queue, to, from, rect, ticket);
    }
    void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) override {
        copier(from).download(queue, to, from, rect, ticket);
    }
    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect) override {
        turn_to(to.is_foreign() || from.is_foreign() ? Api::cuda : current_).copy(to, from, rect);
    }
    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) override {
        turn_to(to.is_foreign() ? Api::cuda : current_).fill(to, bytes, pattern);
    }

    /// Only a card that CUDA opened first has all its arenas where a peer can reach them.
    Device* peer_side() override { return cuda_.get(); }
    bool befriend(std::size_t index, Device& other) override {
        return first_ == Api::cuda && cuda_->befriend(index, other);
    }
    void copy_from_peer(std::size_t peer, DeviceAddress to, DeviceAddress from, const Rect& rect) override {
        turn_to(Api::cuda).copy_from_peer(peer, to, from, rect);
    }

    std::shared_ptr<Image> make_image(Api api, const ImageShape& shape) override {
        return side(api).make_image(api, shape);
    }
    void load_image(Image& image, const Operand& from) override { turn_to(image.api).load_image(image, from); }
    void store_image(Image& image, const Operand& to) override { turn_to(image.api).store_image(image, to); }

    bool launch(std::size_t slot, const Launch& launch, TicketOut ticket) override {
        return side_for(launch).launch(slot, launch, ticket);
    }
    void launch_merged(const MergedLaunch& launch, TicketOut ticket) override {
        turn_to(launch.module->api).launch_merged(launch, ticket);
    }
    [[nodiscard]] bool keeps_graphs(Api api) const override { return api == Api::cuda && cuda_->keeps_graphs(api); }
    bool replay(const command::Replay& replay) override { return replay.api && turn_to(*replay.api).replay(replay); }
    bool repeat(const command::Replay& replay) override { return replay.api && turn_to(*replay.api).repeat(replay); }
    std::exception_ptr call(const Launch& launch) override { return side_for(launch).call(launch); }
    std::exception_ptr call_in_replay(const Launch& launch, Queue routed) override {
        return side_for(launch).call_in_replay(launch, routed);
    }
    void prepare_for(const Kernel& kernel) override { side_for(kernel); }
    void return_loans() override { side(current_).return_loans(); }
    std::shared_ptr<Ticket> mark(Queue queue) override { return side(current_).mark(queue); }
    void time_into(Stopwatches* stopwatches) override {
        for (const Api api : all_apis) side(api).time_into(stopwatches);
    }
    void drain() noexcept override { side(current_).drain(); }

private:
    struct Arena {
        std::uint64_t bytes;
        std::optional<Api> owner; ///< Nothing if its memory was lost on the way from one side to the other.
        bool is_imported = false;
    };

    /// OpenCL's pinned memory, which CUDA can pin too. The other way round is not safe: mapping a buffer over host
    /// memory may write to it.
    class Block final : public PinnedBlock {
    public:
        Block(SharedCard& card, std::unique_ptr<PinnedBlock> memory, std::size_t bytes)
            : card_(card), memory_(std::move(memory)), bytes_(bytes) {}
        Block(const Block&) = delete;
        Block& operator=(const Block&) = delete;
        ~Block() override {
            const std::lock_guard lock(card_.mutex_);
            card_.blocks_unknown_to_cuda_.erase(this);
        }

        [[nodiscard]] std::byte* data() const override { return memory_->data(); }
        void pin_for_cuda() { pin_ = card_.cuda_->pin_in_place(data(), bytes_); }

    private:
        SharedCard& card_;
        std::unique_ptr<PinnedBlock> memory_;
        std::size_t bytes_;
        std::unique_ptr<PinnedBlock> pin_;
    };

    Device& side(Api api) { return api == Api::cuda ? static_cast<Device&>(*cuda_) : *opencl_; }
    Device& side_for(const Kernel& kernel) { return turn_to(kernel.api.value_or(current_)); }
    /// `spawn` refuses an OpenCL task on the program's CUDA memory. One that came this far would get a null buffer.
    Device& side_for(const Launch& launch) {
        const auto is_foreign = [](const Operand& operand) { return operand.address.is_foreign(); };
        if (launch.kernel->api == Api::opencl && std::ranges::any_of(launch.operands, is_foreign))
            throw DeviceError("OpenCL cannot reach the program's CUDA memory");
        return side_for(*launch.kernel);
    }
    /// What CUDA has pinned is ordinary memory to OpenCL.
    Device& copier(DeviceAddress address) {
        return turn_to(first_ == Api::cuda || address.is_foreign() ? Api::cuda : current_);
    }

    Device& turn_to(Api api) {
        // OpenCL's queues cannot wait for the program's streams.
        if (Interop* const streams = api == Api::opencl ? interop(Api::cuda) : nullptr) streams->await_program();
        if (api == current_ && !is_turning_) return side(api);
        const std::shared_ptr<Ticket> last = mark(Queue::run);
        if (!waits_asleep_ && !spin_until(3ms, [&] { return last->has_ended(); })) {
            while (!last->has_ended()) std::this_thread::sleep_for(100us);
        }
        last->wait();
        drain();

        const std::lock_guard lock(mutex_);
        is_turning_ = true;
        for (auto& [number, arena] : arenas_) share(number, arena);
        for (Block* block : std::exchange(blocks_unknown_to_cuda_, {})) block->pin_for_cuda();
        is_turning_ = false;
        current_ = api;
        return side(api);
    }

    /// Has both sides see an arena. OpenCL's own memory cannot be exported, so its bytes move to CUDA's.
    void share(std::uint32_t number, Arena& arena) {
        if (arena.is_imported) return;
        std::uint64_t kept = arena.owner == Api::opencl ? arena.bytes : 0;
        std::vector<std::byte> parked;
        std::shared_ptr<Ticket> ticket;
        try {
            if (arena.owner != Api::cuda) cuda_->replace_arena(number, arena.bytes);
        } catch (const OutOfMemory&) {
            if (kept == 0) throw;
            parked.resize(std::exchange(kept, 0));
            opencl_->download(Queue::run, parked.data(), {number, 0}, {arena.bytes}, &ticket);
            ticket->wait();
            opencl_->resize_arena(number, 0);
            arena.owner.reset();
            cuda_->replace_arena(number, arena.bytes);
        }
        opencl_->import_arena(number, cuda_->export_arena(number), kept);
        arena = {arena.bytes, Api::cuda, true};
        if (parked.empty()) return;
        cuda_->upload(Queue::run, {number, 0}, parked.data(), {arena.bytes}, &ticket);
        ticket->wait();
    }

    void free_arena(std::uint32_t number) {
        if (arenas_.erase(number) == 0) return;
        for (const Api api : all_apis) {
            if (is_open_[api]) side(api).resize_arena(number, 0);
        }
    }

    std::unique_ptr<Exporter> cuda_;
    std::unique_ptr<Importer> opencl_;
    DeviceInfo info_;
    Api first_ = Api::opencl; ///< The side that was opened first, which makes the pinned memory.
    bool waits_asleep_ = false;
    bool is_turning_ = false; ///< A turn has failed half-way, so neither side may be used until one succeeds.

    std::mutex mutex_;
    Api current_ = Api::opencl; ///< The scheduler's, once a side is open.
    ByApi<bool> is_open_;
    std::map<std::uint32_t, Arena> arenas_;
    std::set<Block*> blocks_unknown_to_cuda_;
};

} // namespace

std::unique_ptr<Device> share_card(std::unique_ptr<Importer> opencl, std::unique_ptr<Exporter> cuda) {
    return std::make_unique<SharedCard>(std::move(opencl), std::move(cuda));
}

} // namespace ceria::detail
