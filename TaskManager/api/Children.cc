#include "api/Children.h"

#include "api/HostReplay.h"
#include "api/Runtime.h"

#include <boost/container/static_vector.hpp>

#include <algorithm>
#include <mutex>

namespace ceria::detail {

namespace {

using Keeper = Lineage::Keeper;
using OrderedBy = Lineage::OrderedBy;

/// Listed siblings are compared pair by pair. For more than this many, Core's segments are quicker.
constexpr std::size_t most_listed = 32;

void add_one(std::atomic<std::uint64_t>& count) {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

inline bool names_ranges(const Task& task) {
    return !task.accesses.empty() && std::ranges::any_of(task.accesses, &Access::is_ordered);
}

bool conflict(const Task& a, const Task& b) {
    for (const Access& one : a.accesses) {
        if (!one.is_ordered()) continue;
        for (const Access& other : b.accesses) {
            if (other.is_ordered() && (one.writes || other.writes) && one.region().meets(other.region())) return true;
        }
    }
    return false;
}

/// Whether one CPU worker can run it, and nothing but its ranges bears on when it runs and ends.
inline bool is_plain(const Task& child) {
    if (!child.needs_any_one_cpu() || child.has_waits || child.has_deadline || child.holds_buffers) return false;
    if (child.parent->has_extras && (child.parent->has_timeout() || child.is_of_bundle())) return false;
    if (child.has_extras && (child.is_indexed() || !child.extras->only_describes())) return false;
    // The program waits for its own groups through Core. So Core must count the child, unless the group has its parent.
    const Group* const group = child.group;
    return group == nullptr || (!group->is_limited() && (group->owner != nullptr || group == child.parent->group));
}

/// The group whose wait would not cover the child through its parent.
Group* group_that_counts(const Task& child) {
    return child.group == child.parent->group ? nullptr : child.group;
}

void await_end(const Task& task) {
    for (Backoff backoff; task.state.load(std::memory_order_acquire) != Task::State::ended;) backoff.pause();
}

} // namespace

// Spawning.

bool Children::try_keep(Task& child, const Frame& frame) {
    if (frame.in_post || frame.worker.kind != Where::Kind::cpu || !is_plain(child)) return false;
    if (names_ranges(child)) return try_list(child, frame.worker.index);
    count_as_spawned(child);
    runtime_.cpu().push_child(child, frame.worker.index);
    return true;
}

inline void Children::count_as_spawned(Task& child) {
    if (Tracer* const tracer = runtime_.tracer()) [[unlikely]]
        tracer->spawned(child);
    child.add_spawners_count();
    child.parent->family.add_hold();
    if (Group* const group = group_that_counts(child)) group->kept.fetch_add(1, std::memory_order_relaxed);
    child.lineage.keeper.store(Keeper::workers, std::memory_order_relaxed);
    child.state.store(Task::State::spawned, std::memory_order_release);
}

/// Orders a child after the unfinished siblings that share its bytes.
[[gnu::noinline]] bool Children::try_list(Task& child, std::int32_t worker) {
    Family& family = child.parent->family;
    if (runtime_.config().check || family.is_ordered_by_core.load(std::memory_order_relaxed)) return false;
    if (BufferTable& buffers = runtime_.buffers(); !buffers.is_empty()) buffers.admit(child, [] { return 0; });
    {
        const std::lock_guard lock(family.lock);
        std::size_t listed = 0;
        std::uint8_t blocks = 0;
        Task** end = &family.listed;
        for (; *end != nullptr; end = &(*end)->lineage.next_listed, ++listed) {
            if (conflict(**end, child)) ++blocks;
        }
        if (listed == most_listed || family.is_ordered_by_core.load(std::memory_order_relaxed)) return false;
        child.lineage.ordered_by = OrderedBy::list;
        child.lineage.blocks = blocks;
        child.lineage.next_listed = nullptr;
        count_as_spawned(child);
        *end = &child;
        if (blocks != 0) return true;
    }
    runtime_.cpu().push_child(child, worker);
    return true;
}

void Children::wait_if_ahead(Frame& frame) {
    // Only the gap between the two counts matters. They start high, since other threads may have spawned children too.
    const std::uint64_t spawned = (std::uint64_t{1} << 32U) + frame.spawned;
    const Family& family = Frame::parent_in(&frame)->family;
    const auto ended = [&] { return spawned - static_cast<std::uint64_t>(family.unfinished()); };
    if (!frame.throttle && !Throttle::is_ahead(spawned, ended())) return;
    const OnShortage shortage(OnShortage::persist);
    if (!frame.throttle) frame.throttle = std::make_unique<Throttle>(runtime_.driver_jobs().preparations());

    // If all other workers pause too, only a device or an I/O worker could end a child.
    const std::size_t is_worker = frame.worker.kind == Where::Kind::cpu ? 1 : 0;
    if (paused_.fetch_add(is_worker) + is_worker < counts_.size() || family.in_core > 0)
        frame.throttle->wait_if_ahead(spawned, ended);
    paused_ -= is_worker;
}

// Running and ending.

void Children::run(Task& child, std::int32_t worker) {
    for (Task* task = &child;;) {
        if (!task->error) execute_kept(*task, cpu(worker), runtime_);
        add_one(counts_[worker].run);
        if (task->has_spawned.load(std::memory_order_relaxed) && !task->family.drop_own_hold()) return;
        task = end_upwards(*task, worker);
        if (task == nullptr) return;
        if (runtime_.cpu().has_other_work(worker)) return runtime_.cpu().push_child(*task, worker);
    }
}

/// The last child to end ends its parent, if that has returned, and so on up. Returns the next member of a replay if
/// that makes one ready.
[[gnu::always_inline]] inline Task* Children::end_upwards(Task& child, std::int32_t worker) {
    for (Task* task = &child;;) {
        Task* const parent = task->parent;
        const bool is_member = task->lineage.ordered_by == OrderedBy::replay;
        const std::uint32_t place = task->lineage.place;
        if (parent == nullptr || !try_end(*task, worker)) {
            runtime_.return_to_core(*task);
            return nullptr;
        }
        if (Task* const next = is_member ? parent->family.replay->release_successors(place, worker) : nullptr)
            return next;
        const bool was_last = parent->family.drop_hold();
        runtime_.cpu().news().ring();
        if (!was_last) return nullptr;
        task = parent;
    }
}

/// For a task whose function has returned and whose kept children have ended. Returns false if Core must end it.
inline bool Children::try_end(Task& task, std::int32_t worker) {
    Lineage& lineage = task.lineage;
    if (lineage.keeper.load(std::memory_order_relaxed) != Keeper::workers) return false;
    if (task.owns_callable()) {
        task.phase = Task::Phase::epilogue;
        execute(task, cpu(worker), runtime_);
        task.phase = Task::Phase::function;
    }
    if (task.error) hand_over(task);
    if (!lineage.pass_to(Keeper::ending)) return false;

    add_one(counts_[worker].ended);
    if (task.has(Task::saw_stop)) runtime_.stopper().forget(task);
    task.state.store(Task::State::ended, std::memory_order_release);
    if (lineage.ordered_by == OrderedBy::list) unlist(task, worker);
    if (Group* const group = group_that_counts(task)) group->kept.fetch_sub(1, std::memory_order_release);
    runtime_.tasks().release(task, worker);
    return true;
}

/// Lets the siblings that have followed an ended child go on.
[[gnu::noinline]] void Children::unlist(Task& child, std::int32_t worker) {
    Family& family = child.parent->family;
    boost::container::static_vector<Task*, most_listed> ready;
    {
        const std::lock_guard lock(family.lock);
        if (family.is_ordered_by_core.load(std::memory_order_relaxed)) return;
        Task** link = &family.listed;
        while (*link != &child) link = &(*link)->lineage.next_listed;
        *link = child.lineage.next_listed;
        for (Task* later = *link; later != nullptr; later = later->lineage.next_listed) {
            if (later->lineage.blocks != 0 && conflict(child, *later) && --later->lineage.blocks == 0)
                ready.push_back(later);
        }
    }
    for (Task* sibling : ready) runtime_.cpu().push_child(*sibling, worker);
}

// Handing over. All of it happens with Core held, so Core hears of no task's return before it has admitted that task.

void Children::make_way_for(const Task& task) {
    for (Task* awaited : task.waits()) hand_over(*awaited);
    if (task.parent == nullptr) return;
    names_ranges(task) ? hand_over_ranges(*task.parent) : hand_over(*task.parent);
}

void Children::hand_over(Task& task) {
    if (task.is_cores()) return;
    runtime_.with_core_and_advance([&](Core& core) { hand_over(core, task); });
}

void Children::hand_over_ranges(Task& parent) {
    if (parent.family.is_ordered_by_core) return;
    parent.has_spawned = true; // So that `TaskPool::take` restarts its family.
    runtime_.with_core_and_advance([&](Core& core) {
        hand_over(core, parent);
        hand_over_listed(core, parent);
    });
}

void Children::hand_over(Core& core, Task& task) {
    if (task.is_cores()) return;
    if (!task.lineage.pass_to(Keeper::core)) return await_end(task);
    // No worker can end it now, and so none can end its ancestors.
    std::vector<Task*> line{&task};
    for (Task* elder = task.parent; !elder->is_cores(); elder = elder->parent) {
        elder->lineage.keeper = Keeper::core;
        line.push_back(elder);
    }
    for (; !line.empty(); line.pop_back()) {
        Task& next = *line.back();
        next.lineage.ordered_by == OrderedBy::list ? hand_over_listed(core, *next.parent) : admit(core, next);
    }
}

/// Core finds the order among them afresh, from their ranges.
void Children::hand_over_listed(Core& core, Task& parent) {
    Family& family = parent.family;
    const std::lock_guard lock(family.lock);
    family.is_ordered_by_core = true;
    for (Task* next = std::exchange(family.listed, nullptr); next != nullptr;) {
        Task& child = *std::exchange(next, next->lineage.next_listed);
        child.is_cores() || child.lineage.pass_to(Keeper::core) ? admit(core, child) : await_end(child);
    }
}

/// Moves a child from the workers' counts to Core's.
void Children::admit(Core& core, Task& child) {
    Task& parent = *child.parent;
    runtime_.count_as_spawned(child);
    if (Group* const group = group_that_counts(child)) group->kept.fetch_sub(1, std::memory_order_release);
    const bool is_blocked = child.lineage.ordered_by == OrderedBy::list && child.lineage.blocks != 0;
    is_blocked ? core.admit(child) : core.admit_started(child);
    if (parent.family.drop_hold()) runtime_.return_to_core(parent);
}

// Counts.

std::uint64_t Children::ended() const {
    std::uint64_t all = 0;
    for (const Counts& counts : counts_) all += counts.ended.load(std::memory_order_relaxed);
    return all;
}

void Children::add_to(Stats& stats) const {
    stats.tasks += ended();
    for (std::size_t i = 0; i < counts_.size(); ++i)
        stats.workers[i].tasks += counts_[i].run.load(std::memory_order_relaxed);
}

} // namespace ceria::detail
