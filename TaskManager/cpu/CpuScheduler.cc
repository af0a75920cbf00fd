#include "cpu/CpuScheduler.h"

#include "graph/Blocks.h"
#include "trace/Tracer.h"

#include <algorithm>

namespace ceria::detail {

namespace {

/// Read task by task, the inbox's cache lines would move between two cores for each, which slows both.
constexpr Clock::duration inbox_pause = std::chrono::microseconds(3);
/// Waking a worker takes about 50 µs, so it stays up a few times as long.
constexpr Clock::duration idle_spin = std::chrono::microseconds(200);
/// A device's thread has nothing to pack while it ends one list and plans the next, and would then wait for its crew.
constexpr Clock::duration copier_spin = std::chrono::milliseconds(1);
/// After this many tasks in a row, a worker looks at the queues and the mail again.
constexpr std::size_t most_in_a_row = 256;
/// For so long a worker follows a chain of longer tasks too, whose data is in its cache, while others wait their turn.
constexpr Clock::duration chain_slice = std::chrono::milliseconds(1);
/// While every worker is busy, how long one of them may leave the mail unread between short tasks.
constexpr Clock::duration mail_interval = std::chrono::microseconds(100);
/// Reading the clock costs as much as a quick task, so only one in this many is timed.
constexpr std::uint32_t timing_interval = 16;
/// More threads than this add little to the rate of copying.
constexpr std::size_t most_copy_helpers = 12;

} // namespace

CpuScheduler::CpuScheduler(unsigned workers, CoreDriver& core)
    : core_(core), workers_(workers), roster_(workers),
      crew_([this](std::size_t shares) { summon_copiers(shares); }, [this] { return roster_.searching() > 1; }),
      coordinator_([this] { stop_searching(); }, [this] { core_.remind(); }) {}

void CpuScheduler::start(Tracer* tracer) {
    for (Worker& worker : workers_) {
        worker.index = static_cast<std::int32_t>(&worker - workers_.data());
        worker.job = workers_.size() + 1 + worker.index;
        worker.dice.seed(worker.job);
        worker.thread = Thread([this, &worker, tracer] {
            if (tracer != nullptr) tracer->name_thread("CPU " + std::to_string(worker.index));
            work(worker);
        });
    }
}

void CpuScheduler::stop() {
    stopping_ = true;
    for (std::size_t worker = 0; worker < workers_.size(); ++worker) roster_.wake(worker);
    for (Worker& worker : workers_) worker.thread.join();
    coordinator_.stop();
}

void CpuScheduler::post(Task& task) {
    const bool is_pinned = task.is_set_to_one_cpu();
    std::uint32_t runners = 1;
    if (is_split(task)) {
        if (!is_pinned) runners = std::min(Blocks(task.global, task.local).count(), std::uint32_t(workers_.size()));
        task.share_among(runners);
    }

    if (is_pinned) {
        Worker& worker = workers_[task.where.index];
        worker.own.push(task);
        return roster_.wake(worker.index);
    }
    if (task.parent != nullptr) {
        for (; runners > 0; --runners) children_.push(task);
    } else if (runners > 1) {
        for (; runners > 0; --runners) {
            if (task.priority() == 0) {
                posted_.ready.push_back(&task);
            } else {
                add(posted_, task);
            }
        }
    } else {
        add(posted_, task);
    }
}

void CpuScheduler::add(Batch& batch, Task& task) {
    if (task.has_extras) {
        if (task.priority() > 0 || (task.phase == Task::Phase::epilogue && task.must_fold())) return urgent_.push(task);
        if (task.priority() < 0) return idle_.push(task);
    }
    (pace_.is_quick(Pace::key_of(task)) ? batch.quick : batch.ready).push_back(&task);
}

/// Core does this in every pass, and each task that ends leads to one, so what overflows a queue does not stay out.
void CpuScheduler::publish(Batch& batch) {
    ready_.push(batch.ready);
    quick_.push(batch.quick);
    batch.ready.clear();
    batch.quick.clear();
}

void CpuScheduler::announce() {
    const std::size_t wanted = queued() + std::min<std::size_t>(quick_.size(), 1);
    if (wanted != 0) roster_.summon(wanted);
}

bool CpuScheduler::needs_coordinator() {
    return !coordinator_.is_held() && (core_.has_mail() || quick_.size() != 0);
}

void CpuScheduler::work(Worker& worker) {
    const auto has_work = [&] { return stopping_ || needs_coordinator() || queued() != 0 || worker.own.size() != 0; };
    while (!stopping_) {
        const Clock::duration patience = worker.has_copied ? copier_spin : idle_spin;
        if (spin_until(patience, [&] { return take_turn(worker) || stopping_; })) continue;
        worker.has_copied = false;
        stop_coordinating(worker);
        roster_.sleep(worker.index, [&] {
            poller_.note_sleep();
            return has_work();
        });
    }
}

/// Returns whether there was anything to do.
bool CpuScheduler::take_turn(Worker& worker) {
    bool was_busy = false;
    // First, so that the tasks which this lets go on compete with those that are ready already.
    if (poller_.is_set() && (worker.is_coordinator || !coordinator_.is_held())) poller_.poll();
    if (!worker.is_coordinator) worker.is_coordinator = needs_coordinator() && coordinator_.try_take();
    if (worker.is_coordinator) {
        was_busy = core_.has_mail() && core_.try_pass();
        if (was_busy && core_.gains_by_pausing()) spin_until(inbox_pause, [] { return false; });
        was_busy = run_quick_tasks(worker) || was_busy;
        // While others can take the tasks, moving Core to another core would only cost.
        if (worker.is_coordinator && worker.own.size() == 0 && core_.has_mail() && roster_.searching() > 1) return true;
    }
    // A device that waits for its packing loses more than a task that waits for a core.
    const std::size_t shares = crew_.shares_waiting();
    if (shares == 0 || worker.is_coordinator) {
        if (run_next(worker) || was_busy || core_.help_to_wake()) return true;
        // It stays awake for the list that is being packed, but the threads that pack may need its core.
        if (shares != 0) worker.backoff.pause();
        return shares != 0;
    }
    summon_copiers(shares);
    crew_.help();
    worker.has_copied = true;
    return true;
}

bool CpuScheduler::run_quick_tasks(Worker& worker) {
    Task* task = urgent_.size() == 0 ? quick_.pop() : nullptr;
    if (task == nullptr) return false;
    const std::uint64_t job = worker.job += workers_.size();
    coordinator_.begin_job(job);
    Pace::Key key = 0;
    for (std::size_t count = 1; task != nullptr; ++count) {
        key = Pace::key_of(*task);
        if (!pace_.is_quick(key)) break;
        const bool is_timed = ++worker.jobs % timing_interval == 0;
        const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
        execute(*task, cpu(worker.index), core_);
        if (is_timed) pace_.note(key, Clock::now() - start);
        const bool goes_on = count < most_in_a_row && coordinator_.is_on(job) && urgent_.size() == 0;
        Task* const follower = release_followers(worker, *task, goes_on);
        core_.hand_back(*task);
        task = follower == nullptr && goes_on ? quick_.pop() : follower;
    }
    if (!coordinator_.end_job(job)) {
        pace_.note(key, Clock::duration::max());
        worker.is_coordinator = false;
        roster_.start_searching();
    }
    if (task != nullptr) run(worker, *task);
    return true;
}

/// Returns whether there was a task.
bool CpuScheduler::run_next(Worker& worker) {
    Task* task = worker.own.pop();
    if (task == nullptr) task = urgent_.pop();
    // Children first: their parents hold workers, and finishing them keeps the tree small.
    if (task == nullptr) task = children_.pop(ChildQueue::urgent);
    if (task == nullptr) task = children_.pop(ChildQueue::plain);
    if (Task* const kept = task == nullptr ? take_child(worker.index, nullptr) : nullptr) {
        run_children(worker, *kept);
        return true;
    }
    if (task == nullptr) task = children_.pop(ChildQueue::idle);
    if (task == nullptr) task = ready_.pop();
    if (task == nullptr && !(worker.is_coordinator && quick_.size() != 0)) task = idle_.pop();
    if (task != nullptr) run(worker, *task);
    return task != nullptr;
}

Task* CpuScheduler::take_child(std::int32_t worker, const Task* ancestor) {
    if (!has_used_deques_.load(std::memory_order_relaxed)) return nullptr;
    Task* child = pop_child(worker, ancestor);
    if (child != nullptr) return child;
    // If each robbed its neighbour, the pieces would shrink along the row while large ones lay elsewhere.
    const std::size_t first = workers_[worker].dice();
    for (std::size_t i = 0; child == nullptr && i < workers_.size(); ++i)
        child = workers_[(first + i) % workers_.size()].deque.steal(ancestor);
    return child;
}

bool CpuScheduler::has_other_work(std::int32_t worker) {
    return workers_[worker].own.size() != 0 || urgent_.size() != 0 || children_.has(ChildQueue::urgent) ||
           children_.has(ChildQueue::plain) || crew_.shares_waiting() != 0 ||
           (!coordinator_.is_held() && core_.has_mail());
}

/// Goes on for as long as there are kept children, and nothing that goes before them.
void CpuScheduler::run_children(Worker& worker, Task& first) {
    worker.has_copied = false;
    stop_coordinating(worker);
    stop_searching();
    for (Task* child = &first; child != nullptr;
         child = has_other_work(worker.index) ? nullptr : take_child(worker.index, nullptr)) {
        core_.run_child(*child, worker.index);
    }
    roster_.start_searching();
}

/// Only a deque's first entry wakes a worker. That one wakes the next if it leaves any.
void CpuScheduler::announce_deque() {
    if (!has_used_deques_.load(std::memory_order_relaxed)) has_used_deques_ = true;
    full_fence();
    roster_.summon(1);
}

std::size_t CpuScheduler::in_deques() const {
    if (!has_used_deques_.load(std::memory_order_relaxed)) return 0;
    std::size_t all = 0;
    for (const Worker& worker : workers_) all += worker.deque.size();
    return all;
}

void CpuScheduler::run(Worker& worker, Task& first) {
    worker.has_copied = false;
    stop_coordinating(worker);
    stop_searching();
    Task* task = &first;
    Clock::time_point began;
    for (std::size_t count = 1;; ++count) {
        const Pace::Key key = Pace::key_of(*task);
        const Clock::time_point start = Clock::now();
        if (count == 1) began = start;
        const bool is_last = execute(*task, cpu(worker.index), core_);
        const Clock::time_point end = Clock::now();
        pace_.note(key, end - start);
        if (!is_last) return roster_.start_searching();
        if (task->kernel == nullptr || task->booking.cost == nullptr)
            task->seconds.store(std::chrono::duration<float>(end - start).count(), std::memory_order_relaxed);

        // Only a short stretch goes ahead of the tasks that wait in the queue.
        const bool is_short = count < most_in_a_row && (end - start < mail_interval || end - began < chain_slice);
        const bool is_fair = is_short || ready_.size() == 0;
        Task* const follower =
            release_followers(worker, *task, is_fair && worker.own.size() == 0 && urgent_.size() == 0);
        if (follower == nullptr) roster_.start_searching();
        core_.hand_back(*task);
        if (follower == nullptr) return;
        look_after_mail(worker, end);
        task = follower;
    }
}

/// Queues the tasks that the end of this one makes ready, except that it returns the first if `keeps_one`.
Task* CpuScheduler::release_followers(Worker& worker, Task& task, bool keeps_one) {
    const bool has_succeeded = task.phase == Task::Phase::function && !task.error;
    if (!task.may_relay || !has_succeeded || task.has_spawned.load(std::memory_order_relaxed)) return nullptr;
    task.state.store(Task::State::relayed, std::memory_order_release);
    Task* kept = nullptr;
    bool has_queued = false;
    for (Task* follower : task.relay.pass_on()) {
        if (!follower->relay.unblock()) continue;
        if (keeps_one && kept == nullptr && follower->priority() == 0) {
            kept = follower;
        } else {
            add(worker.released, *follower);
            has_queued = true;
        }
    }
    if (has_queued) {
        publish(worker.released);
        full_fence();
        if (kept != nullptr) announce();
    }
    return kept;
}

/// Reading the mail after each short task would move Core from core to core, and it only holds ends to record.
void CpuScheduler::look_after_mail(Worker& worker, Clock::time_point now) {
    if (rouse()) return;
    if (now - worker.read_mail_at < mail_interval) return coordinator_.remind();
    worker.read_mail_at = now;
    core_.ensure_reader();
}

void CpuScheduler::summon_copiers(std::size_t shares) {
    // One more than will copy, since the coordinator does not.
    roster_.summon(std::min(shares / 2, most_copy_helpers) + 1);
}

void CpuScheduler::stop_coordinating(Worker& worker) {
    if (std::exchange(worker.is_coordinator, false)) coordinator_.release();
}

/// Passes on what a worker would have looked after.
void CpuScheduler::stop_searching() {
    roster_.stop_searching();
    full_fence();
    announce();
    if (roster_.searching() == 0) core_.ensure_reader();
}

} // namespace ceria::detail
