#pragma once

#include "api/BufferTable.h"
#include "api/Children.h"
#include "api/Closing.h"
#include "api/DriverJobs.h"
#include "api/PinnedMemory.h"
#include "api/Registry.h"
#include "api/SiteSet.h"
#include "api/Spawner.h"
#include "api/Tags.h"
#include "api/TaskPool.h"
#include "api/Waiters.h"
#include "api/ZeroPool.h"
#include "check/Snapshots.h"
#include "cpu/CpuScheduler.h"
#include "cpu/Execution.h"
#include "cpu/Stopper.h"
#include "gpu/DeviceSet.h"
#include "schedule/CommuteWindow.h"
#include "schedule/Core.h"
#include "schedule/Inbox.h"
#include "support/Doorbell.h"
#include "support/SharedPool.h"
#include "support/ThreadPool.h"
#include "trace/Tracer.h"

#include <ceria/Config.h>
#include <ceria/detail/Job.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ceria::detail {

/// A manager's parts, wired together: it carries messages to Core, finds a thread to run it, and carries its decisions
/// to the workers. After `close` it lingers, without threads or devices, for as long as a handle or a group needs it.
class Runtime final : Dispatcher, public CoreDriver, GpuScheduler::Listener {
public:
    Runtime(const Config& config, std::unique_ptr<Backend> backend);
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;
    ~Runtime() { stop_threads(); }

    /// Waits for every task, and lets go of all errors, which may hold Buffers. Returns a description of the first
    /// that the program has never heard of.
    std::optional<std::string> settle();
    /// Brings the Buffers to the host, stops the threads and lets go of the devices. Call it after `settle`.
    void close();

    /// Whether this process is a forked child of the one whose threads run the manager.
    [[gnu::always_inline]] bool is_inherited() const { return surroundings.process.is_inherited() && !is_closed(); }
    /// Throws `UsageError` if so. Call it before any lock is taken.
    [[gnu::always_inline]] void refuse_if_inherited() const {
        if (is_inherited()) [[unlikely]]
            refuse_child();
    }

    Task& create(Job& job, std::span<const Argument> arguments) { return spawner_.create(job, arguments); }
    /// A task with nothing set. `worker` is the calling CPU worker, or -1.
    [[gnu::always_inline]] Task& take_task(std::int32_t worker) {
        Task& task = tasks_.take(worker);
        if (task.runtime == nullptr) {
            task.runtime = this;
            task.cancels = &stopper_.cancels();
        }
        return task;
    }
    void spawn(Task& task) { spawner_.spawn(task); }
    /// Ends the epoch of the tasks spawned so far, and returns its number.
    std::uint64_t close_epoch() { return spawner_.close_epoch(); }
    /// The same, and waits for them.
    std::uint64_t wait_for_epoch();
    /// Brings the Buffers to the host, and returns when the devices have nothing left to do.
    void recall_buffers();
    /// Gives back the device and pinned memory that holds nothing.
    void trim();
    /// Has Core call `event` soon. Core itself may be the caller.
    void post(Inbox::Event event);

    /// Gives a new Buffer of zeros its Space, with no wait for Core.
    Space& open_zeros(const Region& bytes);

    /// Blocks until `is_over`, which Core must make true. If the end of one task or of one group does so, name that.
    void sleep_until(const std::function<bool()>& is_over, Task* awaited, const Group* group = nullptr);

    /// Notes that the program asks whether tasks have ended, so that no end is put off any longer.
    void look() {
        core_.late_ends().note_look();
        if (core_.late_ends().holds_any()) read_mail_now();
    }

    /// Whether the task has ended. Its followers can start just before that, so in that moment this waits.
    bool has_ended(const Task& task);

    /// Calls `action` with Core held, after it has read every message so far.
    void with_core(const std::function<void(Core&)>& action);

    /// The same, and then starts what that has made ready.
    void with_core_and_advance(const std::function<void(Core&)>& action);
    /// For a thread that has nothing better to do than run Core, which spares it the wait for a worker to wake.
    void read_mail_now();
    bool try_pass() override;
    void ensure_reader() override;
    /// Has the threads that sleep in waits look again.
    void ring_waiters(Waiters::Bells bells = Waiters::all);
    /// As `Graph::next_serial`.
    std::uint64_t next_serial() { return core_.graph().next_serial(); }

    /// A host worker has done the task's phase. Core hears of it once its kept children have ended too.
    void hand_back(Task& task) override {
        if (!task.has_spawned.load(std::memory_order_relaxed) || task.family.drop_own_hold()) inbox_.hand_back(task);
    }
    /// For a task whose last hold has been dropped.
    void return_to_core(Task& task);
    /// For a child that is being handed over.
    void count_as_spawned(Task& child) { inbox_.count_as_spawned(child); }
    /// Takes back a descendant that has to queue for an I/O worker, or returns null.
    Task* withdraw_io_descendant(const Task& ancestor);

    SharedPool<Group>& groups() { return groups_; }
    Children& children() { return children_; }
    CpuScheduler& cpu() { return cpu_; }
    /// Null unless `Config::trace` is set.
    Tracer* tracer() { return tracer_.get(); }

    DriverJobs& driver_jobs() { return driver_jobs_; }
    bool is_closed() const { return closing_.is_over(); }
    Closing& closing() { return closing_; }
    BufferTable& buffers() { return buffers_; }
    ZeroPool& zeros() { return zeros_; }
    Stopper& stopper() { return stopper_; }
    /// Null unless `Config::check` is set.
    Snapshots* snapshots() { return config_.check ? &snapshots_ : nullptr; }
    /// For an error that is about to be thrown, and may end the process.
    void flush_trace() {
        if (tracer_) tracer_->journal().flush();
    }
    /// Where tasks were created that the program dropped unspawned.
    SiteSet& forgotten_sites() { return forgotten_sites_; }
    Tags& tags() { return tags_; }
    const Config& config() const { return config_; }
    Registry& registry() { return registry_; }
    TaskPool& tasks() { return tasks_; }
    DeviceSet& devices() { return *devices_; }
    /// Loads the drivers on this thread, if nothing has.
    const std::vector<DeviceInfo>& found_devices();
    PinnedMemory& pinned_memory() { return *pinned_memory_; }
    /// Only for what it lets any thread call.
    Completions& completions() { return core_.completions(); }

    std::atomic<int> recorders{0}; ///< How many threads are inside `record`.

private:
    class Hold;
    /// What Core has let go of during one hold.
    struct Dropped {
        std::vector<std::exception_ptr> errors;
        std::vector<std::shared_ptr<void>> storage;
    };

    void run_on_host(Task& task) override;
    void find_devices() override { driver_jobs_.find_devices(); }
    void build(std::uint16_t device, const KernelEntry& kernel) override { driver_jobs_.build(device, kernel); }
    void grow(const Growth& growth) override { driver_jobs_.grow(growth); }
    void watch_for_idleness(std::uint16_t device) override { devices_->scheduler(device).watch_for_idleness(); }
    void dispose(std::shared_ptr<void> storage) override;
    void send(TaskList& list) override { driver_jobs_.send(list); }
    void publish_end(Task& task) override;
    void drop_counts(BufferState& buffer, std::uint64_t count) override { buffer.drop_tasks(count); }
    void offer_zeros(std::shared_ptr<void>& storage, std::size_t bytes) override { zeros_.give(storage, bytes); }
    void wake_waiters(const void* subject) override { bells_to_ring_ |= Waiters::bells_for(subject); }

    bool gains_by_pausing() override { return gains_by_pausing_.load(std::memory_order_relaxed); }
    bool has_mail() override { return inbox_.has_mail() || commuting_.is_due() || core_.late_ends().is_due(); }
    bool help_to_wake() override { return waiters_.help(); }
    void remind() override;
    std::exception_ptr begin_post(Task& task) override;
    void run_child(Task& child, std::int32_t worker) override { children_.run(child, worker); }

    void enqueued(TaskList& list) override;
    void nearly_done() override;
    void reply(TaskList& list, bool is_idle) override;
    void reply(Straggler& straggler) override;
    void idle(std::uint16_t device) override;
    void wishes_to_merge(std::uint16_t device) override;
    void offer_return(std::uint16_t device, Retirement& retirement) override;

    [[noreturn]] static void refuse_child();
    void stop_threads();
    void run_on_io_worker(Task& task);
    void run_brief_tasks();
    void pass(bool reads_all) noexcept;
    /// Returns how many it has read.
    std::size_t admit_spawns(bool reads_all);
    void open_fresh_spaces();
    void trace_levels();
    std::shared_ptr<void> dispose_of_dropped();
    void release_core();
    void shrink_pool_soon();

    Config config_;
    const std::unique_ptr<Tracer> tracer_; ///< Null unless `Config::trace` is set.
    Closing closing_;
    Snapshots snapshots_;
    SiteSet forgotten_sites_;
    Stopper stopper_;
    Registry registry_{surroundings};
    TaskPool tasks_{config_.cpu_workers, [this] { shrink_pool_soon(); }};
    Tags tags_{tasks_};
    Inbox inbox_;
    alignas(cache_line) BufferTable buffers_;
    SharedPool<Group> groups_{config_.cpu_workers};
    Children children_{*this, config_.cpu_workers};
    ZeroPool zeros_;
    Waiters waiters_{static_cast<int>(config_.cpu_workers / 4 + 1)};
    std::atomic<std::uint64_t> near_ends_{0}; ///< Counts the calls of `nearly_done`.

    alignas(cache_line) SpinLock core_lock_;
    std::atomic<int> core_wanted_{0}; ///< Threads in `with_core`, which go before those that only try.
    // The holder's.
    Core core_;
    CommuteWindow commuting_{core_};
    std::vector<Inbox::Event> events_;
    std::vector<Task*> freed_;
    Dropped dropped_;
    std::uint64_t bulk_ended_ = 0;
    std::atomic<bool> gains_by_pausing_{false};
    Waiters::Bells bells_to_ring_ = 0;

    CpuScheduler cpu_;
    SharedQueue brief_; ///< Ready tasks for the thread that next lets go of Core.
    ThreadPool io_workers_;
    std::atomic<bool> has_io_children_{false}; ///< Some have been submitted.
    DriverJobs driver_jobs_{*this};
    Spawner spawner_{*this, inbox_, driver_jobs_.preparations()};
    /// Destroys what Core lets go of. That is the program's code, which may call the manager and wait for its tasks.
    ThreadPool disposer_{1};
    std::atomic<std::uint64_t> disposals_{0};
    std::optional<DeviceSet> devices_;
    std::optional<PinnedMemory> pinned_memory_;
};

} // namespace ceria::detail
