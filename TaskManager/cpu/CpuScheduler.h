#pragma once

#include "cpu/ChildDeque.h"
#include "cpu/ChildQueue.h"
#include "cpu/Coordinator.h"
#include "cpu/Execution.h"
#include "cpu/Pace.h"
#include "cpu/PollerSlot.h"
#include "cpu/Roster.h"
#include "cpu/SharedQueue.h"
#include "gpu/CopyCrew.h"
#include "graph/Task.h"
#include "support/NewsBell.h"
#include "support/Thread.h"
#include "support/WorkQueue.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <random>
#include <vector>

namespace ceria::detail {

/// Core, as the threads that take turns to run it see it.
class CoreDriver : public Employer {
public:
    [[nodiscard]] virtual bool has_mail() = 0;
    /// Runs Core once, unless another thread is doing so. The caller then owes any further mail a reader.
    virtual bool try_pass() = 0;
    /// Whether the last pass read a few spawns, and nothing would be lost if the next ones waited a moment.
    [[nodiscard]] virtual bool gains_by_pausing() = 0;
    /// Wakes some of the threads that Core's last holder is waking, if there are any. Returns whether it did.
    virtual bool help_to_wake() = 0;
    /// Finds the mail a reader: an idle worker if there is one, else this thread.
    virtual void ensure_reader() = 0;
    /// The same, for all that has been left for later.
    virtual void remind() = 0;
    virtual void hand_back(Task& task) = 0;
    /// Runs a child from a deque, and sees to its end.
    virtual void run_child(Task& child, std::int32_t worker) = 0;

protected:
    ~CoreDriver() = default;
};

/// The CPU workers. They take ready tasks one at a time, so a long task never holds another. One that ends a task goes
/// straight on to a successor that this has made ready. An idle one runs Core, and the others help devices to pack.
class CpuScheduler {
public:
    CpuScheduler(unsigned workers, CoreDriver& core);
    CpuScheduler(const CpuScheduler&) = delete;
    CpuScheduler& operator=(const CpuScheduler&) = delete;
    ~CpuScheduler() { stop(); }

    /// Starts the threads, once `core` can be called. They name themselves in the trace, if there is one.
    void start(Tracer* tracer);
    /// Joins the threads. No task may be left.
    void stop();

    /// Queues a task's phase. Only Core's holder calls this and `publish`.
    void post(Task& task);
    void publish() { publish(posted_); }
    /// Wakes workers for what is queued. Call it after a `full_fence`.
    void announce();

    /// Makes sure that some worker will look at the mail soon. False if all are busy.
    bool rouse() { return roster_.summon(1); }
    [[nodiscard]] bool has_searcher() const { return roster_.searching() != 0; }
    /// How many tasks wait for any worker to be free.
    [[nodiscard]] std::size_t ready() const {
        const std::size_t tasks = queued() + quick_.size();
        return tasks == 0 ? 0 : tasks - std::min(tasks, roster_.idle());
    }
    [[nodiscard]] bool is_asleep() const { return roster_.all_sleep(); }
    [[nodiscard]] bool has_sleeper() const { return roster_.has_sleeper(); }
    [[nodiscard]] bool has_coordinator() const { return coordinator_.is_held(); }

    /// Has `CoreDriver::remind` called within about a millisecond.
    void remind() { coordinator_.remind(); }

    /// A worker calls this before the task that it runs starts to wait.
    void prepare_to_wait(std::size_t worker) { coordinator_.revoke(workers_[worker].job); }
    ChildQueue& children() { return children_; }

    /// Queues a ready child that the workers keep. Only that worker may call.
    void push_child(Task& child, std::int32_t worker) {
        if (workers_[worker].deque.push(child)) announce_deque();
        news_.ring();
    }
    /// The worker's newest, or null. Unless `ancestor` is null, it must be a descendant of that.
    Task* pop_child(std::int32_t worker, const Task* ancestor) { return workers_[worker].deque.pop(ancestor); }
    /// The same, or else one of another worker's.
    Task* take_child(std::int32_t worker, const Task* ancestor);
    /// Whether the worker has something to do that goes before kept children.
    [[nodiscard]] bool has_other_work(std::int32_t worker);
    /// Rung when a child becomes ready or ends.
    NewsBell& news() { return news_; }
    [[nodiscard]] const Cores& cores() const { return cores_; }
    CopyCrew& crew() { return crew_; }
    PollerSlot& poller() { return poller_; }

private:
    /// Ready tasks on their way into the two queues, so that each is locked once.
    struct Batch {
        std::vector<Task*> ready;
        std::vector<Task*> quick;
    };

    struct alignas(cache_line) Worker {
        std::int32_t index = 0;
        bool is_coordinator = false; ///< It holds the role.
        bool has_copied = false;     ///< For a device, since its last task or sleep.
        std::uint64_t job = 0;       ///< Its latest.
        std::uint32_t jobs = 0;      ///< Decides which are timed.
        Clock::time_point read_mail_at;
        Backoff backoff;
        std::minstd_rand dice; // NOLINT(cert-msc32-c, cert-msc51-cpp): it only spreads the thefts
        Batch released;
        SharedQueue own; ///< Tasks set to `cpu(index)`.
        Thread thread;
        ChildDeque deque;
    };

    void work(Worker& worker);
    bool take_turn(Worker& worker);
    bool run_quick_tasks(Worker& worker);
    bool run_next(Worker& worker);
    void run_children(Worker& worker, Task& first);
    void announce_deque();
    [[nodiscard]] std::size_t in_deques() const;
    void run(Worker& worker, Task& first);
    Task* release_followers(Worker& worker, Task& task, bool keeps_one);
    void look_after_mail(Worker& worker, Clock::time_point now);
    void add(Batch& batch, Task& task);
    [[nodiscard]] std::size_t queued() const {
        return ready_.size() + urgent_.size() + idle_.size() + children_.size() + in_deques();
    }
    void publish(Batch& batch);
    void summon_copiers(std::size_t shares);
    void stop_coordinating(Worker& worker);
    void stop_searching();
    [[nodiscard]] bool needs_coordinator();

    CoreDriver& core_;
    std::vector<Worker> workers_;
    const Cores cores_ = usable_cores();
    std::atomic<bool> stopping_{false};
    std::atomic<bool> has_used_deques_{false};
    Pace pace_;
    alignas(cache_line) Batch posted_;
    WorkQueue<Task> ready_;
    WorkQueue<Task> quick_; ///< For the coordinator alone.
    SharedQueue urgent_;    ///< Tasks with a priority above 0, and folds, which free memory.
    SharedQueue idle_;      ///< Those below 0.
    ChildQueue children_;
    NewsBell news_;
    Roster roster_;
    CopyCrew crew_;
    PollerSlot poller_;
    Coordinator coordinator_;
};

} // namespace ceria::detail
