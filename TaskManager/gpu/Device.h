#pragma once

#include "gpu/Image.h"
#include "memory/Copy.h"
#include "program/Api.h"
#include "program/ExtraArguments.h"
#include "program/KernelSource.h"
#include "program/MergedLayout.h"
#include "program/Signature.h"
#include "support/Bytes.h"
#include "support/Interval.h"

#include <ceria/DeviceInfo.h>
#include <ceria/Error.h>
#include <ceria/ImageSampler.h>
#include <ceria/detail/Native.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ceria::detail {

namespace command {
struct Replay;
}

class Interop;

inline constexpr std::size_t slot_count = 2;
/// How many small work-groups one of a GPU's compute units holds, at the least.
inline constexpr std::uint32_t groups_a_compute_unit = 16;
/// One work-group of a GPU moves a few bytes a nanosecond.
inline constexpr std::uint32_t long_bytes_of_a_gpus_group = 256 * KiB;

/// What Core must know to make lists that an open device can run.
struct DeviceLimits {
    std::uint64_t memory = 0;
    std::uint64_t host_memory = 0; ///< As in `DeviceInfo`.
    std::uint64_t max_allocation = 0;
    std::uint64_t max_constant = 0;
    std::uint64_t local_memory = 0;
    std::size_t max_group_size = 0;
    std::array<std::size_t, 3> max_local{};
    std::uint32_t buffer_alignment = 1; ///< Of a range given to a kernel in its original form.
    bool works_in_place = false;        ///< Kernels take host addresses, and nothing is uploaded.
    bool waits_asleep = false;          ///< `Ticket::wait` leaves the core free, so nobody need poll.
    bool assumes_near_offsets = false;  ///< Only a flat launch is right for a range that `is_far_out`.
    std::uint32_t compute_units = 0;    ///< Only of a GPU. Without them nothing runs side by side.
    std::uint32_t groups_at_once = 0;   ///< Small work-groups that it runs together. Without them lists are not paced.
    /// A work-group with so many bytes is likely to outlast a short list. Without them it has no stragglers.
    std::uint32_t long_group_bytes = 0;
    bool merges = false;  ///< It may have kernels with a `MergePart`, and its work-groups may wait for earlier ones.
    bool repeats = false; ///< `Device::repeat` may succeed.
    Places peers = 0;     ///< The devices whose arenas it can copy from. The DeviceSet fills it in.
    AllImageLimits images = {};

    /// Whether a launch of so many work items leaves little room for others.
    [[nodiscard]] bool is_filled_by(std::size_t items) const { return items >= std::size_t{512} * compute_units; }
};

/// A built kernel. A back end derives from it to keep its objects for each slot.
struct Kernel {
    virtual ~Kernel() = default;
    /// The same kernel with a parameter for each of a task's arguments that its language has none for. Only Core calls
    /// it.
    virtual Kernel& with_extras(const std::vector<ExtraArgument>& /*extras*/) { return *this; }

    std::optional<Api> api;  ///< Nothing for a native function that takes no queue.
    std::string_view origin; ///< What declares it, for messages.
    Signature signature;
    NativeFunction* native = nullptr; ///< If set, it is no back end's own, and is for `Device::call`.
};

struct Program {
    std::vector<std::unique_ptr<Kernel>> kernels;
    bool from_cache = false;

    /// Throws `BuildError` with the names that it has if it lacks this one.
    [[nodiscard]] Kernel& kernel(std::string_view name, const KernelSource& source) const;
};

/// An ND-range with its local size decided. Dimensions that it lacks have size 1.
struct LaunchShape {
    std::array<std::size_t, 3> global{1, 1, 1};
    std::array<std::uint32_t, 3> local{1, 1, 1};
    std::uint32_t dimensions = 1;
    std::array<std::uint32_t, 3> offset{};

    [[nodiscard]] std::size_t items() const { return global[0] * global[1] * global[2]; }
    [[nodiscard]] std::size_t group_size() const { return std::size_t{local[0]} * local[1] * local[2]; }
    [[nodiscard]] bool has_offset() const { return (offset[0] | offset[1] | offset[2]) != 0; }
    /// Whether its first two sizes fit 16 bits and its offset, with the rewritten form's mark, does not.
    [[nodiscard]] bool is_far_out() const {
        return std::max(global[0], global[1]) < UINT16_MAX && std::ranges::max(offset) + 2 >= UINT16_MAX;
    }
    friend bool operator==(const LaunchShape&, const LaunchShape&) = default;
};

/// The memory behind one kernel parameter: a range, or just the size of local memory. A value has an empty one.
struct Operand {
    DeviceAddress address;
    std::uint64_t bytes = 0;
    bool writes = false;
    /// The host's bytes are misaligned for the kernel's types, or have gaps, so the device lends it a copy.
    bool is_repacked = false;
    bool is_pitched = false; ///< The kernel sees `pitch`, and `bytes` takes in the gaps.
    bool reads = true;       ///< False for an image or a symbol that is overwritten.
    ImageFormat format = {};
    std::uint64_t rows = 1;
    std::uint64_t width = 0;
    std::uint64_t pitch = 0;       ///< At `address`.
    std::uint64_t plane_pitch = 0; ///< There too, of a box.
    std::uint32_t planes = 1;      ///< Each has `rows`.
    ImageSampler sampler = {};

    friend bool operator==(const Operand&, const Operand&) = default;
    /// It is the same for equal images, samplers or symbols.
    [[nodiscard]] std::size_t attachment_hash() const {
        return 16 * address.offset() + 4 * static_cast<std::size_t>(sampler.edge()) +
               2 * static_cast<std::size_t>(sampler.filter()) + static_cast<std::size_t>(sampler.coordinates());
    }
    [[nodiscard]] std::uint64_t kernel_pitch() const { return is_pitched ? pitch : width; }
    [[nodiscard]] std::uint64_t kernel_plane_pitch() const { return is_pitched ? plane_pitch : rows * width; }
    [[nodiscard]] bool has_layout_of(const Operand& other) const {
        return (pitch == width && other.pitch == other.width) ||
               (pitch == other.pitch && width == other.width && is_pitched == other.is_pitched &&
                planes == other.planes && plane_pitch == other.plane_pitch);
    }
};

/// The shape of a copy: `rows` runs of `width` bytes. With one row the pitches do not count.
struct Rect {
    std::uint64_t width = 0;
    std::uint64_t rows = 1;
    std::uint64_t to_pitch = 0;
    std::uint64_t from_pitch = 0;

    [[nodiscard]] std::uint64_t bytes() const { return width * rows; }
    [[nodiscard]] bool is_contiguous() const { return rows == 1 || (to_pitch == width && from_pitch == width); }
};

/// The commands of one queue run in order. Queues run side by side. Those from `side` on take kernels too.
enum class Queue : std::uint8_t { upload, run, download, side };
inline constexpr std::size_t side_queues = 7;
inline constexpr std::size_t queue_count = 3 + side_queues;

constexpr std::size_t index_of(Queue queue) {
    return static_cast<std::size_t>(queue);
}

/// Which build of a kernel runs. `Signature` describes them.
enum class Form : std::uint8_t { original, rewritten, flat, strand };
inline constexpr std::size_t form_count = 4;

struct Launch {
    Kernel* kernel = nullptr;
    Form form = Form::original;
    LaunchShape shape; ///< Of one task, or of all of a flat launch.
    std::span<const Operand>
        operands;                   ///< One for each parameter. Except in the original form, the row has the offsets.
    const std::byte* row = nullptr; ///< Of the first task, laid out as its signature says.
    std::uint32_t tasks = 1;        ///< More than one makes it a fused launch, which reads `table`.
    DeviceAddress table;
    /// It may never end, so what it writes to repacked ranges stays on the device until `Device::return_loans`.
    bool is_guarded = false;
    std::array<std::uint32_t, 3> flat_local{}; ///< The work-group that a lone task would have in a flat launch.
    Queue queue = Queue::run;
    std::span<Image* const> images = {}; ///< One for each parameter, if any is an image. The `ImageCache` gives them.
};

/// A built entry that runs the tasks of several kernels. A back end derives from it.
struct MergedModule {
    virtual ~MergedModule() = default;

    Api api = Api::opencl;
};

/// A launch of one, which `program/MergedLayout.h` describes.
struct MergedLaunch {
    MergedModule* module = nullptr;
    std::uint32_t groups = 0;
    std::uint32_t threads = 0;
    std::uint32_t shared_bytes = 0;
    std::array<std::uint32_t, merged::most_bases> bases{}; ///< Arenas, or 0.
    std::uint32_t table_arena = 0;
    merged::Options options;
    Queue queue = Queue::run;
};

/// For a launch that was no trial, and that the device has refused all the same.
DeviceError refusal_of(const Launch& launch);

/// What the launch's native function gets. `memory_of` gives the back end's name for a packed range.
std::vector<NativeArgument> native_arguments(const Launch& launch,
                                             const std::function<void*(const Operand&)>& memory_of);
/// Calls that function with its back end's queue, and returns what it throws.
std::exception_ptr call_native(const Launch& launch, const void* queue, std::span<const NativeArgument> arguments);

/// Stands for the end of a command, and so of all before it on its queue.
class Ticket {
public:
    explicit Ticket(Api api = Api::opencl) : api(api) {}
    virtual ~Ticket() = default;
    /// Whether `wait` would return at once.
    virtual bool has_ended() = 0;
    /// False while the driver is known to be still preparing the command, as by compiling it.
    virtual bool has_begun() { return true; }
    /// Returns when the command has ended and its effects are visible. Throws `DeviceError` if it failed.
    virtual void wait() = 0;

    const Api api;
};

/// Times one command by the device's own clock.
class Stopwatch {
public:
    virtual ~Stopwatch() = default;
    /// When the command ran, on the host's clock. Nothing if it failed or has not ended. It never blocks or throws.
    virtual std::optional<Interval> read() = 0;
};
using Stopwatches = std::vector<std::unique_ptr<Stopwatch>>;

/// Host memory that a device copies at full speed without blocking.
class PinnedBlock {
public:
    virtual ~PinnedBlock() = default;
    [[nodiscard]] virtual std::byte* data() const = 0;
};

/// One device. Any thread may call `info`, `open`, `build`, `merge`, `allocate_pinned`, `resize_arena`, `interop` and
/// `takes_turns`; the rest belongs to its GpuScheduler's thread. A call that fails throws `DeviceError` or
/// `OutOfMemory`.
class Device {
public:
    /// Where a command that is given one puts its ticket. Asking for it also sends the queue's commands on their way.
    using TicketOut = std::shared_ptr<Ticket>*;

    virtual ~Device() = default;

    [[nodiscard]] virtual const DeviceInfo& info() const = 0;
    /// Called once for each back end of the device's that is used, before its kernels are built, and not for two at a
    /// time. The first call comes before all that follows.
    virtual DeviceLimits open(Api api) = 0;
    /// Throws `BuildError` with the log.
    virtual Program build(const KernelSource& source) = 0;
    /// Only if it `merges`. The parts have one target, and are all light or all heavy. Throws `BuildError`.
    virtual std::unique_ptr<MergedModule> merge(Api api, std::span<const MergePart* const> parts);
    /// The block must go before the device does.
    virtual std::unique_ptr<PinnedBlock> allocate_pinned(std::size_t bytes) = 0;

    /// Pins whole pages of the program's until the result goes, which waits for the copies that use them. Null if it
    /// cannot.
    virtual std::unique_ptr<PinnedBlock> pin_in_place(std::byte* /*host*/, std::size_t /*bytes*/) { return nullptr; }
    /// Gives an arena new memory of that size, or none for 0. No unfinished command may use its old memory.
    /// A driver that allocates only at first use is made to do so now, so that `OutOfMemory` comes from here.
    virtual void resize_arena(std::uint32_t arena, std::uint64_t bytes) = 0;

    /// Null if it cannot work with that back end's queues of the program's. It need not be open.
    virtual Interop* interop(Api /*api*/) { return nullptr; }
    /// Whether it has two back ends open. Only a command of one of them then shows that the other's have ended, and
    /// that the arenas are where it can reach them.
    [[nodiscard]] virtual bool takes_turns() { return false; }

    /// Makes the next command on `queue` wait for a ticket of another queue.
    virtual void hold(Queue queue, const std::shared_ptr<Ticket>& until) = 0;
    virtual void upload(Queue queue, DeviceAddress to, const std::byte* from, const Rect& rect, TicketOut ticket) = 0;
    virtual void download(Queue queue, std::byte* to, DeviceAddress from, const Rect& rect, TicketOut ticket) = 0;
    /// On the run queue.
    virtual void copy(DeviceAddress to, DeviceAddress from, const Rect& rect) = 0;
    /// On the run queue. The pattern's size is a power of two up to 128 that divides the offset and the length.
    virtual void fill(DeviceAddress to, std::uint64_t bytes, std::span<const std::byte> pattern) = 0;
    /// The device that a peer would copy from, or null. It need not be open.
    virtual Device* peer_side() { return nullptr; }
    /// Returns whether it can copy from the arenas of `other`, which it then knows by that index.
    virtual bool befriend(std::size_t /*index*/, Device& /*other*/) { return false; }
    /// On the run queue. No unfinished command of the peer's writes those bytes.
    virtual void copy_from_peer(std::size_t peer, DeviceAddress to, DeviceAddress from, const Rect& rect);

    /// The image must go before the device does, and after its commands. Any thread may drop it.
    virtual std::shared_ptr<Image> make_image(Api api, const ImageShape& shape);
    // On the run queue. Only a range in host memory may have gaps.
    virtual void load_image(Image& image, const Operand& from);
    virtual void store_image(Image& image, const Operand& to);

    /// Does now whatever must come before a launch of this kernel, so that timing the launch leaves that out.
    virtual void prepare_for(const Kernel& /*kernel*/) {}
    /// With that slot's kernel objects. Returns false, having launched nothing, if the device cannot
    /// run the kernel in that shape.
    [[nodiscard]] virtual bool launch(std::size_t slot, const Launch& launch, TicketOut ticket) = 0;
    virtual void launch_merged(const MergedLaunch& launch, TicketOut ticket);
    /// Whether `replay` takes graphs of that back end's kernels, and makes each of their launches cheap.
    [[nodiscard]] virtual bool keeps_graphs(Api /*api*/) const { return false; }
    /// Puts a whole kept graph on the run queue, or returns false if its launches are better made one by one.
    [[nodiscard]] virtual bool replay(const command::Replay& /*replay*/) { return false; }
    /// The same for a replay that has a `batch`, round after round as that describes. After a false it is run once.
    [[nodiscard]] virtual bool repeat(const command::Replay& /*replay*/) { return false; }
    /// Has the launch's native function enqueue its commands. Returns what that throws.
    [[nodiscard]] virtual std::exception_ptr call(const Launch& launch) = 0;
    /// The same for a call of a replay that is run one by one. `routed` is the queue that the replay's graph gives it.
    [[nodiscard]] virtual std::exception_ptr call_in_replay(const Launch& launch, Queue /*routed*/) {
        return call(launch);
    }
    /// On the run queue, once a guarded launch has ended.
    virtual void return_loans() = 0;
    /// A ticket for all that is on the queue.
    virtual std::shared_ptr<Ticket> mark(Queue queue) = 0;

    /// Until the next call, each copy, fill, launch and native function adds its stopwatches there, unless that is
    /// null. Only for a device of a manager with a trace.
    virtual void time_into(Stopwatches* /*stopwatches*/) {}

    /// After a failure, or the end of a guarded launch that was late: returns once no command can touch host memory any
    /// more. Loans that have not been returned are dropped.
    virtual void drain() noexcept = 0;
};

/// Whether a device runs that back end's kernels.
inline bool runs(const DeviceInfo& device, Api api) {
    return device.has_backend(name_of(api));
}

inline ByApi<bool> apis_of(const DeviceInfo& device) {
    ByApi<bool> apis;
    for (const Api api : all_apis) apis[api] = runs(device, api);
    return apis;
}

/// Finds a manager's devices.
class Backend {
public:
    virtual ~Backend() = default;
    /// Every device that it has, not yet opened. Called until it has succeeded once.
    virtual std::vector<std::unique_ptr<Device>> find_devices() = 0;
};

} // namespace ceria::detail
