#include <ceria/Buffer.h>

#include "api/BufferParts.h"
#include "api/ExitGuard.h"
#include "api/InternalTasks.h"
#include "api/Recorder.h"
#include "api/Runtime.h"
#include "api/Waits.h"
#include "support/Process.h"

#include <ceria/Error.h>
#include <ceria/TaskManager.h>

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

OwnTask internal_task_on(BufferState& buffer, const Region& bytes, InternalWork work, Places places = 0) {
    const Mode mode = work == InternalWork::read_view || work == InternalWork::prefetch ? Mode::in : Mode::inout;
    OwnTask task = detail::internal_task_on(buffer, bytes, work, mode);
    task->as<role::Own>()->places = places;
    task->more().delivery.is_due = work == InternalWork::prefetch && places != host_place;
    return task;
}

/// Returns its Space, unless that has been done already.
Space* withdraw(BufferState& buffer) {
    Space* const space = buffer.runtime->buffers().remove(buffer);
    if (Snapshots* snapshots = buffer.runtime->snapshots(); snapshots != nullptr && space != nullptr)
        snapshots->release(space, buffer.bytes);
    return space;
}

/// What the program's handles share. Its end is the end of the last of them.
class Handles {
public:
    Handles(std::shared_ptr<BufferState> buffer, std::shared_ptr<void> pin)
        : buffer_(std::move(buffer)), pin_(std::move(pin)) {}
    Handles(const Handles&) = delete;
    Handles& operator=(const Handles&) = delete;

    ~Handles() { // NOLINT(bugprone-exception-escape): its allocations persist
        const OnShortage shortage(OnShortage::persist);
        Runtime& runtime = *buffer_->runtime;
        const bool is_named = buffer_->has_tasks();
        if (runtime.is_inherited() || (is_named && buffer_->borrows_memory() && is_left_to_the_process(runtime))) {
            abandon(std::move(buffer_));
            abandon(std::move(pin_));
            return;
        }
        if (!is_named || buffer_->borrows_memory()) close(is_named);
        buffer_->outlive_handles();
    }

private:
    void close(bool is_named) {
        Runtime& runtime = *buffer_->runtime;
        const Closing::Delay is_open(runtime.closing());
        if (!is_open) return;
        if (is_named && !may_wait()) {
            release_bytes_if_done();
            return;
        }
        if (is_named) {
            OwnTask last = internal_task_on(*buffer_, buffer_->bytes, InternalWork::set_through);
            last.spawn();
            static_cast<void>(last.wait());
        }
        // Now and not by a message, so that the memory is the program's again, or free, when this returns.
        Space* const space = withdraw(*buffer_);
        // A download that no task waits for may still be reading the program's device memory.
        const bool must_wait = buffer_->anchorage && buffer_->borrows_memory() && !NativeScope::is_active();
        for (bool is_closed = false; !is_closed;) {
            runtime.with_core([&](Core& core) {
                is_closed = core.mover().try_close(*space);
                if (is_closed || must_wait) return;
                core.mover().retire(*space, std::move(buffer_->storage));
                is_closed = true;
            });
            if (!is_closed) std::this_thread::sleep_for(std::chrono::microseconds(100));
        }
    }

    /// A post may free the array along with the last handle, and its address may be in use again before the task ends.
    void release_bytes_if_done() const {
        const Frame* const frame = Frame::current(*buffer_->runtime);
        if (frame == nullptr || !frame->in_post) return;
        bool is_done = true;
        const auto note = [&](const Task* user) {
            is_done = is_done && (user == nullptr || user == &frame->task || user->state == Task::State::relayed);
        };
        buffer_->runtime->with_core([&](Core&) {
            buffer_->space->memory.for_each([&](const Segment& segment) {
                note(segment.writer);
                for (const Segment::Reader& reader : segment.readers)
                    note(reader.task->node.serial == reader.serial ? reader.task : nullptr);
            });
        });
        if (is_done) buffer_->runtime->buffers().release_bytes(*buffer_);
    }

    [[nodiscard]] bool may_wait() const {
        const Frame* const frame = Frame::current(*buffer_->runtime);
        if (NativeScope::is_active() || (frame != nullptr && frame->in_post)) return false;
        return buffer_->runtime->buffers().is_at_home(*buffer_, Frame::parent_in(frame));
    }

    std::shared_ptr<BufferState> buffer_;
    std::shared_ptr<void> pin_; ///< Of the program's own array, which it may free as soon as its tasks have ended.
};

enum class Origin : std::uint8_t { zeros, adopted, adopted_const };

std::shared_ptr<BufferState> open_buffer(const std::shared_ptr<Runtime>& runtime, const Region& bytes,
                                         std::shared_ptr<void> storage, Origin origin) {
    runtime->refuse_if_inherited();
    Task* const maker = Frame::parent_in(Frame::current(*runtime));
    const Tenure tenure = storage ? Tenure::owned : Tenure::adopted;
    std::shared_ptr<void> pin = origin == Origin::zeros ? nullptr : runtime->devices().adopted_arrays().offer(bytes);
    // The pin must go before the storage does, and a pair destroys its second member first.
    if (storage && pin)
        storage = std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(
            std::move(storage), std::exchange(pin, nullptr));
    const auto buffer = std::make_shared<BufferState>(runtime, bytes, std::move(storage));
    // Tasks that run side by side may each adopt what they all only read.
    using Guard = BufferState::Guard;
    const bool is_shared = maker != nullptr && origin == Origin::adopted_const;
    const Guard of_adopted = is_shared ? Guard::none : Guard::guarded;
    runtime->buffers().add(*buffer, maker, origin == Origin::zeros ? Guard::hidden : of_adopted);
    if (maker != nullptr && origin != Origin::zeros) runtime->children().hand_over_ranges(*maker);
    Space* space = nullptr;
    if (origin == Origin::zeros) {
        space = &runtime->open_zeros(bytes);
    } else {
        runtime->with_core([&](Core& core) { space = core.graph().open_space(bytes, tenure, maker); });
    }
    if (space == nullptr)
        throw UsageError("adopt was given bytes that an unfinished task names: wait for that task first");
    if (runtime->snapshots() != nullptr && tenure == Tenure::adopted) runtime->snapshots()->keep(space, bytes);
    runtime->buffers().set_space(*buffer, *space);
    return {std::make_shared<Handles>(buffer, std::move(pin)), buffer.get()};
}

/// What a View holds.
class Hold {
public:
    Hold(std::shared_ptr<BufferState> handle, const Region& bytes, bool writes, const Task* parent)
        : handle_(std::move(handle)), bytes_(bytes) {
        handle_->runtime->buffers().add_view(*handle_, {this, bytes, writes, nullptr, writes ? "write()" : "read()"},
                                             parent);
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { // NOLINT(bugprone-exception-escape): its allocations persist
        if (handle_->runtime->is_inherited()) return;
        const OnShortage shortage(OnShortage::persist);
        if (edited_ != nullptr) edited_->record(handle_->space, bytes_);
        handle_->runtime->buffers().remove_view(*handle_, bytes_, this);
        if (returns_to_anchor_) return_to_anchor();
    }

    /// The host is now free to change bytes whose place is the program's device memory.
    void note_anchored_write() { returns_to_anchor_ = true; }

    /// For `Config::check`, once the tasks before it have ended.
    void inspect(Snapshots& snapshots, bool writes) {
        if (writes) {
            edited_ = &snapshots;
        } else if (const std::optional<std::size_t> changed = snapshots.compare(handle_->space, bytes_)) {
            throw UsageError(
                fmt::format("read() found that the program changed byte {} of an adopted array without write()",
                            bytes_.begin + *changed - handle_->bytes.begin));
        }
    }

private:
    /// If it cannot, as inside a task, the next task or view that needs the bytes on that device brings them.
    void return_to_anchor() {
        try {
            prefetch(handle_.get(), {pointer_to(bytes_.begin), bytes_.width}, gpu(handle_->anchorage->device));
        } catch (const Error&) { // NOLINT(bugprone-empty-catch)
        }
    }

    std::shared_ptr<BufferState> handle_;
    Region bytes_;
    bool returns_to_anchor_ = false;
    Snapshots* edited_ = nullptr;
};

/// With no tasks left, everything is on the host and only the marks are to be seen to.
void view_after_close(BufferState& buffer, const Region& bytes, bool writes) {
    buffer.runtime->with_core([&](Core&) {
        for_each_segment(buffer.space->memory.cover(bytes), bytes, [&](Segment& segment) {
            if (writes) segment.mark.reset();
            if (segment.mark) refuse_marked("read()", segment.mark->root());
        });
    });
}

void check_view_in_post(const Task& task, const Region& bytes, bool writes) {
    const auto has_them = [&](const Access& access) { return access.writes && access.region().contains(bytes); };
    if (writes || std::none_of(task.accesses.begin(), task.accesses.end(), has_them)) {
        throw error_in<UsageError>(
            task, "a post may not wait, so the only view that it can take is read() of its task's outputs");
    }
    if (task.error)
        throw Skipped(fmt::format("read() found elements spoilt by the failure of {}", describe(task)),
                      first_error(task.error.get()));
}

Places places_in(Runtime& runtime, Where where, const char* call) {
    if (where == HOST) return host_place;
    if (where.kind != Where::Kind::gpu) throw UsageError(fmt::format("{} takes HOST, gpu(i) or GPU_ANY", call));
    check_device(runtime, where);
    if (where != GPU_ANY) return device_place(where.index);
    const std::size_t devices = runtime.found_devices().size();
    if (devices == 0) throw NoWorker(fmt::format("{} was given GPU_ANY, but the manager has no device", call));
    return device_place(devices) - 1;
}

/// Calls `action` while the Buffer's manager is open, or throws `UsageError`.
template <class Action>
void while_open(const BufferState& buffer, const char* call, Action action) {
    if (NativeScope::is_active()) throw UsageError(fmt::format("{} was called inside a native function", call));
    buffer.runtime->refuse_if_inherited();
    const Closing::Delay is_open(buffer.runtime->closing());
    if (!is_open) throw UsageError(fmt::format("{} was called after the TaskManager ended", call));
    action(*buffer.runtime);
}

} // namespace

BufferState::BufferState(std::shared_ptr<Runtime> runtime, const Region& bytes, std::shared_ptr<void> storage)
    : runtime(std::move(runtime)), bytes(bytes), storage(std::move(storage)) {}

BufferState::~BufferState() {
    const OnShortage shortage(OnShortage::persist);
    if (Space* const left = withdraw(*this); left != nullptr && !runtime->is_closed()) {
        runtime->post(
            [left, memory = std::move(storage)](Core& core) mutable { core.mover().retire(*left, std::move(memory)); });
    }
}

std::shared_ptr<BufferState> allocate_buffer(const std::shared_ptr<Runtime>& runtime, std::size_t count,
                                             const Type& type, std::shared_ptr<void> companion) {
    std::size_t bytes = 0;
    const bool is_addressable = !__builtin_mul_overflow(count, type.size, &bytes) && bytes <= largest_range;
    runtime->refuse_if_inherited();
    std::shared_ptr<void> storage = is_addressable ? runtime->zeros().take(bytes, type.alignment) : nullptr;
    if (!storage) throw OutOfMemory(fmt::format("the process has no room for a Buffer of {} {}", count, type.name));
    const Region region{address_of(storage.get()), bytes};
    if (companion)
        storage = std::make_shared<std::array<std::shared_ptr<void>, 2>>(
            std::array{std::move(storage), std::move(companion)});
    return open_buffer(runtime, region, std::move(storage), Origin::zeros);
}

OwnTask internal_task_on(BufferState& buffer, const Region& bytes, InternalWork work, Mode mode) {
    const Argument range{pointer_to(bytes.begin), bytes.width, &type_of<std::byte>, mode, true, false, &buffer};
    return {*buffer.runtime, work, [](SchedTask&) {}, std::array{range}};
}

void refuse_marked(const char* call, const Failure& cause) {
    throw Skipped(fmt::format("{} found elements spoilt by the failure of {}", call, quote(cause)),
                  first_error(cause.error.get()));
}

void refuse_slice(std::size_t size, std::size_t first, std::size_t count) {
    throw UsageError(fmt::format("slice({}, {}) leaves a Buffer of {} elements", static_cast<std::ptrdiff_t>(first),
                                 static_cast<std::ptrdiff_t>(count), size));
}

std::shared_ptr<void> open_view(const std::shared_ptr<BufferState>& handle, Bytes bytes, bool writes) {
    if (bytes.empty()) return nullptr;
    if (NativeScope::is_active()) throw UsageError("a native function may not wait, so it cannot take a view");
    handle->runtime->refuse_if_inherited();
    Recorder::refuse_wait(*handle->runtime, writes ? "write()" : "read()");
    const Frame* const frame = Frame::current(*handle->runtime);
    if (frame != nullptr && frame->in_post) {
        check_view_in_post(frame->task, region_of(bytes), writes);
        return handle;
    }
    auto hold = std::make_shared<Hold>(handle, region_of(bytes), writes, Frame::parent_in(frame));
    const Closing::Delay is_open(handle->runtime->closing());
    if (!is_open) {
        view_after_close(*handle, region_of(bytes), writes);
        return hold;
    }
    OwnTask turn =
        internal_task_on(*handle, region_of(bytes), writes ? InternalWork::write_view : InternalWork::read_view);
    turn.spawn();
    const bool has_failed = turn.wait() != nullptr;
    if (has_failed && writes)
        throw DeviceError(
            fmt::format("write() found elements that were lost to the failure of {}", quote(*turn->failure)));
    if (has_failed) refuse_marked("read()", *turn->failure);
    if (writes && handle->anchorage && turn->accesses.front().space != nullptr) hold->note_anchored_write();
    Snapshots* const snapshots = handle->runtime->snapshots();
    if (snapshots != nullptr && turn->accesses.front().space != nullptr) hold->inspect(*snapshots, writes);
    return hold;
}

void write_through(BufferState* handle, Bytes bytes, std::span<const Where> places) {
    if (handle == nullptr) return;
    while_open(*handle, "write_through", [&](Runtime& runtime) {
        Places all = 0;
        for (const Where place : places) all |= places_in(runtime, place, "write_through");
        if (!runtime.buffers().is_at_home(*handle, Frame::parent_in(Frame::current(runtime))))
            throw UsageError("write_through was called inside a task that did not make the Buffer");
        if (!bytes.empty()) internal_task_on(*handle, region_of(bytes), InternalWork::set_through, all).spawn();
    });
}

void prefetch(BufferState* handle, Bytes bytes, Where where) {
    if (handle == nullptr) return;
    while_open(*handle, "prefetch", [&](Runtime& runtime) {
        const Places places = places_in(runtime, where, "prefetch");
        if (!bytes.empty()) internal_task_on(*handle, region_of(bytes), InternalWork::prefetch, places).spawn();
    });
}

} // namespace ceria::detail

namespace ceria {

std::shared_ptr<detail::BufferState> TaskManager::allocate_bytes(std::size_t count, const detail::Type& type,
                                                                 void*& data) {
    if (count == 0) return nullptr;
    std::shared_ptr<detail::BufferState> handle = detail::allocate_buffer(runtime_, count, type);
    data = detail::pointer_to(handle->bytes.begin);
    return handle;
}

std::shared_ptr<detail::BufferState> TaskManager::adopt_bytes(detail::Bytes bytes, std::shared_ptr<void> owner,
                                                              bool is_const) {
    if (bytes.empty()) return nullptr;
    if (bytes.data() == nullptr || bytes.size() > detail::largest_range) {
        throw UsageError(fmt::format("adopt was given {} bytes at {}", bytes.size(), fmt::ptr(bytes.data())));
    }
    return detail::open_buffer(runtime_, detail::region_of(bytes), std::move(owner),
                               is_const ? detail::Origin::adopted_const : detail::Origin::adopted);
}

} // namespace ceria
