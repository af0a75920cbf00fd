#pragma once

#include "api/BufferTable.h"
#include "api/Registry.h"
#include "api/Tags.h"
#include "api/TaskPool.h"
#include "api/Throttle.h"
#include "check/Snapshots.h"
#include "cpu/CpuScheduler.h"
#include "cpu/Execution.h"
#include "cpu/Stopper.h"
#include "gpu/DeviceSet.h"
#include "gpu/PinnedMemory.h"
#include "schedule/Core.h"
#include "schedule/Inbox.h"
#include "support/Doorbell.h"
#include "support/ThreadPool.h"
#include "trace/Tracer.h"

#include <ceria/Config.h>
#include <ceria/detail/Job.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

namespace ceria::detail {

/// A manager's parts, wired together: it carries messages to Core, finds a thread to run it, and carries its decisions
/// to the workers. After `close` it lingers, without threads or devices, for as long as a handle or a group needs it.
class Runtime final : Dispatcher, CoreDriver, GpuScheduler::Listener {
public:
    Runtime(const Config& config, std::unique_ptr<Backend> backend);
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;
    ~Runtime() { close(); }

    /// Stops the threads and lets go of the devices. Every task must have ended.
    void close();

    Task& create(Job& job, std::span<const Argument> arguments);
    void spawn(Task& task);
    /// Ends the epoch of the tasks spawned so far, waits for them, and returns its number.
    std::uint64_t wait_for_epoch();
    /// Brings the Buffers to the host, and returns when the devices have nothing left to do.
    void recall_buffers();
    /// Has Core call `event` soon. Core itself may be the caller.
    void post(Inbox::Event event);

    /// Blocks until `is_over`, which Core must make true. A CPU worker runs its task's descendants meanwhile.
    /// `before_sleep` is called at most once. `name` is for the trace.
    void wait_until(const char* name, const std::function<bool()>& is_over,
                    const std::function<void()>& before_sleep = {});

    /// Whether the task has ended. Its followers can start just before that, so in that moment this waits.
    bool has_ended(const Task& task);

    /// Calls `action` with Core held, after it has read every message so far.
    void with_core(const std::function<void(Core&)>& action);

    Group& take_group();
    void give_group(Group& group);

    /// Whether the calling thread is running Core, as it may be when it destroys an exception.
    bool is_in_core() const { return core_holder_.load(std::memory_order_relaxed) == std::this_thread::get_id(); }
    /// Whether a driver is loading or a program is being built.
    bool is_preparing() const { return throttle_.preparations != 0; }
    bool is_closed() const { return is_closed_.load(std::memory_order_relaxed); }
    BufferTable& buffers() { return buffers_; }
    Stopper& stopper() { return stopper_; }
    /// Null unless `Config::check` is set.
    Snapshots* snapshots() { return config_.check ? &snapshots_ : nullptr; }
    /// For an error that is about to be thrown, and may end the process.
    void flush_trace() {
        if (tracer_) tracer_->journal().flush();
    }
    Tags& tags() { return tags_; }
    const Config& config() const { return config_; }
    Registry& registry() { return registry_; }
    TaskPool& tasks() { return tasks_; }
    DeviceSet& devices() { return *devices_; }
    PinnedMemory& pinned_memory() { return *pinned_memory_; }
    /// Only for what it lets any thread call.
    Ledger& ledger() { return core_.ledger(); }

    std::atomic<int> recorders{0}; ///< How many threads are inside `record`.

private:
    void run_on_host(Task& task) override;
    void find_devices() override;
    void build(std::uint16_t device, const KernelEntry& kernel) override;
    void grow(const Growth& growth) override;
    void dispose(std::shared_ptr<void> storage) override;
    void send(TaskList& list) override;
    void publish_end(Task& task) override;
    void wake_waiters() override { must_wake_waiters_ = true; }

    bool has_mail() override { return inbox_.has_mail(); }
    bool try_pass() override;
    void ensure_reader() override;
    void hand_back(Task& task) override { inbox_.hand_back(task); }
    bool has_work_for_a_card() const override { return has_work_for_a_card_.load(std::memory_order_relaxed); }

    void enqueued(TaskList& list) override;
    void nearly_done() override;
    void reply(TaskList& list, bool is_idle) override;
    bool expects_list() const override { return has_work_for_a_card() && cpu_.has_idler(); }

    void rouse_device_for(const Job& job);
    void pass(bool reads_all) noexcept;
    void admit_spawns(bool reads_all);
    void trace_levels();
    void release_core();
    void read_mail_now();
    std::uint64_t submit_with_tags(Task& task, const Frame* frame);
    std::uint64_t submit(Task& task, const Frame* frame);
    void prepare_off_thread(std::function<Inbox::Event()> step);
    template <class Push>
    std::uint64_t push_when_room(Push push);
    void help_until(const Frame& frame, const std::function<bool()>& is_over,
                    const std::function<void()>& before_sleep);

    Config config_;
    const std::unique_ptr<Tracer> tracer_; ///< Null unless `Config::trace` is set.
    std::atomic<bool> is_closed_{false};
    std::atomic<GpuScheduler*> last_scheduler_{nullptr}; ///< The last to be sent a list, until it is roused.
    std::atomic<bool> has_work_for_a_card_{false};       ///< Idle threads poll it, so only a change is written.
    Snapshots snapshots_;
    Stopper stopper_;
    Registry registry_;
    TaskPool tasks_;
    Tags tags_{tasks_};
    alignas(cache_line) BufferTable buffers_;
    SpinLock groups_lock_;
    Pool<Group> groups_;
    Inbox inbox_;
    Throttle throttle_;
    Doorbell waiters_;
    std::atomic<std::uint64_t> near_ends_{0}; ///< Counts the calls of `nearly_done`.

    alignas(cache_line) SpinLock core_lock_;
    std::atomic<int> core_wanted_{0}; ///< Threads in `with_core`, which go before those that only try.
    std::atomic<std::thread::id> core_holder_;
    // The holder's.
    Core core_;
    std::vector<Inbox::Event> events_;
    std::vector<Task*> freed_;
    bool must_wake_waiters_ = false;

    CpuScheduler cpu_;
    ThreadPool io_workers_;
    std::atomic<std::uint64_t> io_children_{0}; ///< How many have been submitted.
    ThreadPool builders_;
    ThreadPool allocator_{1}; ///< Makes arenas and frees Buffers, which must not queue behind builds.
    std::optional<DeviceSet> devices_;
    std::optional<PinnedMemory> pinned_memory_;
};

} // namespace ceria::detail
