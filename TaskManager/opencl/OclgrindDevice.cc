#include "opencl/OclgrindDevice.h"

#include "support/ThreadPool.h"

#include <cstdlib>
#include <future>
#include <map>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

namespace ceria::detail {
namespace {

/// Oclgrind keeps the commands of all contexts in shared tables.
constinit std::mutex driver_mutex;

class OclgrindDevice final : public Device {
public:
    explicit OclgrindDevice(std::unique_ptr<Device> device) : device_(std::move(device)) {}
    OclgrindDevice(const OclgrindDevice&) = delete;
    OclgrindDevice& operator=(const OclgrindDevice&) = delete;
    ~OclgrindDevice() override { // NOLINT(bugprone-exception-escape): only a lack of threads or memory can throw here
        confined([&] { device_.reset(); });
    }

    [[nodiscard]] const DeviceInfo& info() const override { return device_->info(); }
    DeviceLimits open(Api api) override { return forward(&Device::open, api); }
    Program build(const KernelSource& source) override { return forward(&Device::build, source); }
    std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) override {
        return std::make_unique<Block>(*this, forward(&Device::allocate_pinned, bytes));
    }
    void resize_arena(std::uint32_t arena, std::uint64_t bytes) override {
        forward(&Device::resize_arena, arena, bytes);
        confined([&] { arenas_[arena] = {bytes, true}; });
    }
    void hold(Queue queue, const std::shared_ptr<Ticket>& until) override { forward(&Device::hold, queue, until); }
    void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) override {
        forward(&Device::upload, queue, to, from, rect, ticket);
        note_write(to);
    }
    void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) override {
        forward(&Device::download, queue, to, from, rect, ticket);
    }
    void copy(DeviceAddress to, DeviceAddress from, const Rect& rect) override {
        forward(&Device::copy, to, from, rect);
        note_write(to);
    }
    void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) override {
        forward(&Device::fill, to, bytes, pattern);
        note_write(to);
    }
    std::shared_ptr<Image> make_image(Api api, const ImageShape& shape) override {
        std::shared_ptr<Image> image = forward(&Device::make_image, api, shape);
        Image* const object = image.get();
        return {object,
                [this, kept = std::move(image)](Image* /*object*/) mutable { confined([&] { kept.reset(); }); }};
    }
    void load_image(Image& image, const Operand& from) override {
        confined([&] {
            mend_shadows();
            device_->load_image(image, from);
        });
    }
    void store_image(Image& image, const Operand& to) override {
        confined([&] { device_->store_image(image, to); });
        note_write(to.address);
    }
    bool launch(std::size_t slot, const Launch& launch, TicketOut ticket) override {
        confined([&] { mend_shadows(); });
        return forward(&Device::launch, slot, launch, ticket);
    }
    std::exception_ptr call(const Launch& launch) override {
        confined([&] { mend_shadows(); });
        return forward(&Device::call, launch);
    }
    void return_loans() override { forward(&Device::return_loans); }
    std::shared_ptr<Ticket> mark(Queue queue) override { return forward(&Device::mark, queue); }
    // NOLINTNEXTLINE(bugprone-exception-escape): only a lack of threads or memory can throw here
    void drain() noexcept override { forward(&Device::drain); }

private:
    /// Freeing a pinned block enqueues a command, so that too must happen on the device's one thread.
    class Block final : public PinnedBlock {
    public:
        Block(OclgrindDevice& owner, std::unique_ptr<PinnedBlock> block) : owner_(owner), block_(std::move(block)) {}
        Block(const Block&) = delete;
        Block& operator=(const Block&) = delete;
        ~Block() override { // NOLINT(bugprone-exception-escape): only a lack of threads or memory can throw here
            owner_.confined([&] { block_.reset(); });
        }

        [[nodiscard]] std::byte* data() const override { return block_->data(); }

    private:
        OclgrindDevice& owner_;
        std::unique_ptr<PinnedBlock> block_;
    };

    struct Arena {
        std::uint64_t bytes = 0;
        bool is_partly_written = false;
    };

    void note_write(DeviceAddress to) {
        confined([&] { arenas_[to.arena()].is_partly_written = true; });
    }

    /// With `--uninitialized`, a copy into part of a buffer makes Oclgrind 21.10 take nearly all of that buffer for
    /// uninitialised. Only a copy into the whole of it undoes that.
    void mend_shadows() {
        if (!tracks_uninitialised_) return;
        for (auto& [number, arena] : arenas_) {
            if (!std::exchange(arena.is_partly_written, false) || arena.bytes == 0) continue;
            std::vector<std::byte> bytes(arena.bytes);
            std::shared_ptr<Ticket> ticket;
            device_->download(Queue::run, bytes.data(), {number, 0}, {arena.bytes}, &ticket);
            device_->upload(Queue::run, {number, 0}, bytes.data(), {arena.bytes}, &ticket);
            ticket->wait();
        }
    }

    template <class Call>
    std::invoke_result_t<Call&> confined(Call call) {
        const auto task = std::make_shared<std::packaged_task<std::invoke_result_t<Call&>()>>(std::move(call));
        auto result = task->get_future();
        const std::lock_guard lock(driver_mutex);
        thread_.submit([task] { (*task)(); });
        return result.get();
    }

    template <class Method, class... Arguments>
    std::invoke_result_t<Method, Device&, const Arguments&...> forward(Method method, const Arguments&... arguments) {
        return confined([&] { return (*device_.*method)(arguments...); });
    }

    std::unique_ptr<Device> device_;
    std::map<std::uint32_t, Arena> arenas_;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable
    bool tracks_uninitialised_ = std::getenv("OCLGRIND_UNINITIALIZED") != nullptr;
    ThreadPool thread_{1};
};

} // namespace

std::unique_ptr<Device> confine_for_oclgrind(std::unique_ptr<Device> device) {
    return std::make_unique<OclgrindDevice>(std::move(device));
}

} // namespace ceria::detail
