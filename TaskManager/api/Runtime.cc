#include "api/Runtime.h"

#include "api/CostCache.h"
#include "api/Helping.h"
#include "api/Preparation.h"
#include "api/WaitPoll.h"
#include "api/Waits.h"
#include "graph/Prefetch.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>
#include <utility>

namespace ceria::detail {

namespace {

/// Few enough that their tasks are still in the cache when they run.
constexpr std::size_t spawns_in_a_pass = 128;
constexpr std::size_t least_io_workers = 8;
/// The tasks of a longer list are left to a worker, so that the device's thread can go on packing.
constexpr std::size_t longest_list_ended_by_device = 32;
constexpr Clock::duration wait_spin = std::chrono::microseconds(200);
constexpr Clock::duration near_end_spin = std::chrono::milliseconds(2);

} // namespace

/// Holds Core, whose lock the caller has taken. Any thread may do so, in whatever state the program has left it.
class Runtime::Hold {
public:
    explicit Hold(Runtime& runtime) : runtime_(runtime), float_mode_(runtime.surroundings.float_mode) {
        collector_.emplace(runtime.dropped_.errors);
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { // NOLINT(bugprone-exception-escape): its allocations persist
        collector_.reset();
        runtime_.release_core();
    }

private:
    Runtime& runtime_;
    OnShortage shortage_{OnShortage::persist};
    FloatMode::Scope float_mode_;
    std::optional<HeldError::Collector> collector_;
};

Runtime::Runtime(const Config& config, std::unique_ptr<Backend> backend)
    : config_(config), tracer_(config.trace.empty() ? nullptr : std::make_unique<Tracer>(config)),
      core_(*this, config.cpu_workers,
            {config.pipeline ? slot_count : 1, config.device_memory, config.fuse, tracer_ != nullptr}),
      cpu_(config.cpu_workers, *this),
      io_workers_(std::max<std::size_t>(config.cpu_workers, least_io_workers), ThreadPool::Jobs::may_block_each_other) {
    devices_.emplace(std::move(backend), config, cpu_.crew(), static_cast<Listener&>(*this), tracer_.get());
    pinned_memory_.emplace(*devices_, driver_jobs_);
    core_.late_ends().allow();
    cpu_.start(tracer_.get());
}

std::optional<std::string> Runtime::settle() {
    std::optional<std::string> unknown;
    const auto drop_errors = [&](Core& core) {
        const FailureLog::Failures failures = completions().ungrouped().log.take();
        if (const Failure* first = FailureLog::first_unknown(failures); first != nullptr && !unknown) {
            std::string_view cause = first->error.message();
            if (const std::string named = first->task + ": "; cause.starts_with(named))
                cause.remove_prefix(named.size());
            unknown = fmt::format("{}, which failed: {}", first->task, cause);
        }
        completions().dissolve(completions().ungrouped());
        core.graph().marks().strip();
    };
    // An exception's destructor may spawn more tasks.
    for (bool is_settled = false; !is_settled;) {
        const std::uint64_t before = disposals_;
        disposer_.drain();
        wait_for_epoch();
        with_core(drop_errors);
        is_settled = disposals_ == before;
    }
    return unknown;
}

void Runtime::close() {
    registry_.drop_functions();
    closing_.close_after([this] {
        wait_for_epoch();
        recall_buffers();
    });
    stop_threads();
    tags_.release_all();
    zeros_.clear();
    StoredCosts costs;
    with_core([&](const Core& core) { costs = core.costs(); });
    store_costs(config_.cache_dir, costs);
    if (tracer_) tracer_->close();
    // A Buffer that outlives the manager may still own pinned memory, and a view device memory.
    if (!pinned_memory_->is_in_use() && buffers_.device_views == 0) devices_.reset();
}

void Runtime::stop_threads() {
    driver_jobs_.stop();
    io_workers_.stop();
    cpu_.stop();
    disposer_.stop();
    stopper_.stop();
    if (devices_) devices_->stop();
}

void Runtime::refuse_child() {
    throw UsageError("the TaskManager was made before this process was forked, and its threads are not here: make a "
                     "new one");
}

const std::vector<DeviceInfo>& Runtime::found_devices() {
    if (devices_->has_found()) return devices_->find();
    const DriverJobs::Visit visit(driver_jobs_);
    return devices_->find();
}

// Messages in.

std::uint64_t Runtime::wait_for_epoch() {
    const std::uint64_t epoch = close_epoch();
    look();
    const auto is_drained = [&] { return completions().is_drained(epoch); };
    if (!is_drained()) wait_until(*this, "wait_all", nullptr, false, is_drained);
    return epoch;
}

void Runtime::recall_buffers() {
    for (bool is_busy = true; is_busy;) {
        with_core([&](Core& core) {
            core.mover().recall_buffers();
            core.advance();
            is_busy = core.has_busy_device();
        });
        if (is_busy) std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
}

void Runtime::trim() {
    zeros_.clear();
    std::vector<std::uint16_t> open;
    for (bool is_growing = true; is_growing;) {
        if (driver_jobs_.is_held()) return;
        with_core([&](Core& core) {
            open.clear();
            is_growing = false;
            for (std::size_t index = 0; index < core.proxies().size(); ++index) {
                const auto device = static_cast<std::uint16_t>(index);
                if (devices_->limits(device) != nullptr && core.trim(device)) open.push_back(device);
                is_growing = is_growing || core.proxies()[device]->is_growing();
            }
        });
        if (is_growing) std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    for (const std::uint16_t device : open) devices_->scheduler(device).trim(false);
}

void Runtime::idle(std::uint16_t device) {
    zeros_.clear();
    post([this, device](Core& core) {
        if (core.trim(device)) driver_jobs_.trim(device);
    });
}

void Runtime::wishes_to_merge(std::uint16_t device) {
    post([this, device](Core& core) {
        if (core.may_call_driver_of(device)) driver_jobs_.merge(device);
    });
}

/// Once `exit` has been called, the driver may be torn down at any moment.
void Runtime::offer_return(std::uint16_t device, Retirement& retirement) {
    if (driver_jobs_.is_held()) return;
    const DriverJobs::Visit visit(driver_jobs_);
    bool are_closed = false;
    with_core([&](const Core& core) { are_closed = core.are_devices_closed(); });
    if (!are_closed && retirement.try_to_end()) post([device](Core& core) { core.reinstate(device); });
}

void Runtime::post(Inbox::Event event) {
    inbox_.post(std::move(event));
    full_fence();
    ensure_reader();
}

void Runtime::enqueued(TaskList& list) {
    inbox_.post([&list](Core& core) { core.enqueued(list); });
    full_fence();
    read_mail_now();
}

/// Waiters wake now, so that the time which that takes passes during the download, or while Core ends the tasks.
void Runtime::nearly_done() {
    ++near_ends_;
    waiters_.ring(Waiters::all);
}

void Runtime::reply(TaskList& list, bool is_idle) {
    driver_jobs_.list_answered();
    const bool is_long = list.tasks() > longest_list_ended_by_device;
    if (is_long && is_idle) nearly_done();
    inbox_.post([device = list.device](Core& core) { core.replied(device); });
    full_fence();
    if (is_long && !is_idle) {
        ensure_reader();
    } else {
        read_mail_now();
    }
}

void Runtime::reply(Straggler& straggler) {
    driver_jobs_.list_answered();
    inbox_.post([&straggler](Core& core) { core.replied(straggler); });
    full_fence();
    read_mail_now();
}

// Running Core.

bool Runtime::try_pass() {
    if (core_wanted_.load(std::memory_order_relaxed) != 0 || !core_lock_.try_lock()) return false;
    const Hold hold(*this);
    pass(false);
    return true;
}

void Runtime::ensure_reader() {
    while (has_mail() && !cpu_.rouse() && try_pass()) {
    }
}

void Runtime::remind() {
    commuting_.hurry();
    ensure_reader();
    if (core_.late_ends().holds_any()) cpu_.remind();
}

void Runtime::read_mail_now() {
    if (!cpu_.has_coordinator() && has_mail()) try_pass();
    ensure_reader();
}

void Runtime::with_core(const std::function<void(Core&)>& action) {
    refuse_if_inherited();
    ++core_wanted_;
    core_lock_.lock();
    --core_wanted_;
    std::exception_ptr error;
    try {
        const Hold hold(*this);
        pass(true);
        action(core_);
    } catch (...) {
        error = std::current_exception();
    }
    ensure_reader();
    if (error) std::rethrow_exception(error);
}

void Runtime::with_core_and_advance(const std::function<void(Core&)>& action) {
    with_core([&](Core& core) {
        action(core);
        pass(false);
    });
}

void Runtime::return_to_core(Task& task) {
    inbox_.hand_back(task);
    full_fence();
    ensure_reader();
}

/// Each pass of Core looks at the pool.
void Runtime::shrink_pool_soon() {
    if (!is_closed() && try_pass()) ensure_reader();
}

std::exception_ptr Runtime::begin_post(Task& task) {
    if (const auto* const continuation = task.as<role::Continuation>();
        continuation != nullptr && continuation->group != nullptr) {
        std::exception_ptr error = wait_for_group(*this, *continuation->group, true);
        release_group(*this, *continuation->group);
        return error;
    }
    if (task.error || core_.awareness().has_trails()) with_core([&](Core& core) { core.awareness().begin_post(task); });
    return task.error.get();
}

void Runtime::pass(bool reads_all) noexcept {
    Task* const returned = inbox_.take_returned();
    // What a task has spawned must be admitted before Core hears that the task is done.
    for (const Task* task = returned; task != nullptr && !reads_all; task = task->next) {
        reads_all = task->has_spawned.load(std::memory_order_relaxed);
    }
    if (reads_all) {
        admit_spawns(true);
        commuting_.close();
    }
    for (Task* task = returned; task != nullptr;) core_.returned(*std::exchange(task, task->next));
    inbox_.take_events(events_);
    open_fresh_spaces();
    for (const Inbox::Event& event : events_) event(core_);
    events_.clear();
    const std::size_t spawns = reads_all ? 0 : admit_spawns(false);
    if (commuting_.is_open()) {
        commuting_.close_if_due();
        // All workers may be busy when it comes due.
        cpu_.remind();
    }
    core_.advance();
    if (core_.late_ends().holds_any()) cpu_.remind();

    const bool is_filling = commuting_.is_open() || core_.is_filling_a_list();
    gains_by_pausing_.store(is_filling && spawns != 0 && spawns < spawns_in_a_pass / 4, std::memory_order_relaxed);

    cpu_.publish();
    if (!freed_.empty()) tasks_.give(freed_);
    if (tasks_.is_overgrown()) {
        core_.forget_ended();
        tasks_.shrink();
    }
    if (tracer_) trace_levels();
}

Space& Runtime::open_zeros(const Region& bytes) {
    std::list<Space> fresh = core_.graph().make_space(bytes, Tenure::owned);
    Space& space = fresh.front();
    inbox_.post(std::move(fresh));
    return space;
}

inline void Runtime::open_fresh_spaces() {
    std::list<Space> fresh;
    inbox_.take_spaces(fresh);
    if (!fresh.empty()) core_.graph().open_zeros(fresh);
}

void Runtime::trace_levels() {
    tracer_->sample(trace::Batch::Sample::host, {.ready = cpu_.ready()});
    for (std::size_t device = 0; device < core_.proxies().size(); ++device) {
        const DeviceProxy& proxy = *core_.proxies()[device];
        tracer_->sample(static_cast<std::int32_t>(device),
                        {proxy.unsent(), proxy.memory_in_use(), proxy.stats.evictions});
    }
}

std::size_t Runtime::admit_spawns(bool reads_all) {
    std::array<Task*, spawns_in_a_pass> room; // NOLINT(cppcoreguidelines-pro-type-member-init): filled before use
    std::size_t read = 0;
    const SpawnRing::Place end = reads_all ? inbox_.spawns().claimed() : 0;
    do {
        const std::span<Task*> spawns = inbox_.spawns().take(room, end);
        open_fresh_spaces();
        for (std::size_t i = 0; i < std::min(spawns.size(), prefetch_distance) && spawns[i] != nullptr; ++i)
            prefetch_inner_parts(*spawns[i], *spawns[0]);
        for (std::size_t i = 0; i < spawns.size(); ++i) {
            if (spawns[i] == nullptr) {
                commuting_.close();
                core_.close_epoch();
                continue;
            }
            const auto ahead = [&](std::size_t tasks) {
                return i + tasks < spawns.size() ? spawns[i + tasks] : nullptr;
            };
            prefetch_for_core(*spawns[i], ahead);
            if (!commuting_.is_open()) core_.graph().ledgers().prefetch(ahead);
            commuting_.admit(*spawns[i]);
            // Admitting mostly waits for memory and starting mostly computes, so in turns they hide each other.
            if (i % 4 == 3) core_.start_ready();
        }
        read += spawns.size();
    } while (!inbox_.spawns().has_taken_all_before(end));
    return read;
}

/// Returns them if there can be no thread for that. The caller then destroys them, once it has let go of Core.
std::shared_ptr<void> Runtime::dispose_of_dropped() {
    if (dropped_.errors.empty() && dropped_.storage.empty()) [[likely]]
        return nullptr;
    ++disposals_;
    const auto all = std::make_shared<Dropped>(std::exchange(dropped_, {}));
    try {
        disposer_.submit([all] { *all = {}; });
        return nullptr;
    } catch (const OutOfMemory&) {
        return all;
    }
}

void Runtime::release_core() {
    spawner_.set_ended(bulk_ended_);
    const Waiters::Bells bells = std::exchange(bells_to_ring_, 0);
    const std::shared_ptr<void> undisposed = dispose_of_dropped();
    core_lock_.unlock();
    full_fence();
    cpu_.announce();
    if (bells != 0) ring_waiters(bells);
    if (brief_.size() != 0) [[unlikely]]
        run_brief_tasks();
}

/// Like any holder of Core, the caller then owes the mail a reader.
void Runtime::run_brief_tasks() {
    // One of them has taken a turn of Core. The loop that runs it goes on to the rest, so the stack stays shallow.
    if (const Frame* const frame = Frame::current(*this); frame != nullptr && frame->task.is_brief()) return;
    while (Task* const task = brief_.pop()) {
        execute(*task, IO_ANY, *this);
        hand_back(*task);
    }
    full_fence();
}

void Runtime::ring_waiters(Waiters::Bells bells) {
    waiters_.ring(bells);
    cpu_.news().ring();
}

// Decisions out.

void Runtime::run_on_host(Task& task) {
    if (task.is_brief()) return brief_.push(task);
    // A parent that sleeps in a wait may be the only worker free to run it.
    if (task.parent != nullptr) wake_waiters(nullptr);
    // Kernels need no CPU worker, and must not wait for one.
    if (task.where.kind != Where::Kind::io && !task.is_bundle_of_kernels()) return cpu_.post(task);
    try {
        run_on_io_worker(task);
    } catch (const OutOfMemory& error) {
        // Its function may block until another task has run, so a CPU worker does only the rest.
        if (task.phase == Task::Phase::function && task.bundle() == nullptr && !task.set(Task::thrown))
            task.error = std::make_exception_ptr(error_in<OutOfMemory>(task, error.what()));
        cpu_.post(task);
    }
}

void Runtime::run_on_io_worker(Task& task) {
    task.share_among(1);
    if (task.parent != nullptr) has_io_children_ = true;
    const auto job = [this, &task] {
        execute(task, IO_ANY, *this);
        hand_back(task);
        full_fence();
        read_mail_now();
    };
    io_workers_.submit(job, task.depth(), &task, task.priority());
}

Task* Runtime::withdraw_io_descendant(const Task& ancestor) {
    if (!has_io_children_) return nullptr;
    return static_cast<Task*>(
        io_workers_.withdraw([&](void* task) { return static_cast<Task*>(task)->descends_from(ancestor); }));
}

void Runtime::dispose(std::shared_ptr<void> storage) {
    dropped_.storage.push_back(std::move(storage));
}

void Runtime::publish_end(Task& task) {
    bulk_ended_ += task.bulk();
    if (task.parent != nullptr) task.parent->family.in_core.fetch_sub(1, std::memory_order_relaxed);
    TaskPool::release_waits(task, freed_);
    if (task.has_settings) task.extras->indexed.buffers.clear();
    if (task.holds_buffers) drop_buffers(task);
    if (task.has(Task::traced) && task.error) tracer_->failed(task);
    if (task.has(Task::saw_stop)) stopper_.forget(task);
    task.state.store(Task::State::ended, std::memory_order_release);
    TaskPool::release(task, freed_);
}

// Waiting.

bool Runtime::has_ended(const Task& task) {
    refuse_if_inherited();
    for (Backoff backoff;; backoff.pause()) {
        const Task::State state = task.state.load(std::memory_order_acquire);
        if (state != Task::State::relayed) return state == Task::State::ended;
        read_mail_now();
    }
}

void Runtime::sleep_until(const std::function<bool()>& is_over, Task* awaited, const Group* group) {
    const LateEnds::Wait wait(core_.late_ends());
    const std::uint64_t seen = near_ends_;
    read_mail_now();
    const auto hurries_until_over = [&] {
        commuting_.hurry();
        return is_over();
    };
    const auto spin = [&](Clock::duration patience) {
        const Waiters::SpinPermit may_spin(waiters_);
        return may_spin ? spin_until(patience, hurries_until_over) : hurries_until_over();
    };
    if (spin(wait_spin)) return;
    if (awaited != nullptr) with_core([&](Core&) { awaited->node.is_awaited = true; });
    Doorbell& doorbell = waiters_.doorbell_for(awaited != nullptr ? static_cast<const void*>(awaited) : group);
    sleep_and_poll(doorbell, [&] { return is_over() || near_ends_ != seen; });
    // Only once, since the ends that are near may be those of another thread's tasks, and keep coming.
    if (!spin(near_end_spin)) sleep_and_poll(doorbell, is_over);
}

} // namespace ceria::detail
