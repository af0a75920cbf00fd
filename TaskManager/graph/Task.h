#pragma once

#include "graph/Access.h"
#include "graph/Extras.h"
#include "graph/Family.h"
#include "graph/HeldError.h"
#include "graph/KernelEntry.h"
#include "graph/Node.h"
#include "graph/Relay.h"
#include "graph/Segment.h"
#include "graph/Trail.h"
#include "support/Bytes.h"
#include "support/SpinLock.h"

#include <ceria/Error.h>
#include <ceria/Extent.h>
#include <ceria/Where.h>
#include <ceria/detail/Function.h>

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace ceria::detail {

class Runtime;
class Tracer;
struct Cost;
struct Failure;
struct Group;

/// What Placement has noted of a task that had a choice of workers.
struct Booking {
    Cost* cost = nullptr; ///< Null unless it counts in its worker's queue.
    float seconds = 0;
    Places excluded = 0; ///< Devices whose drivers had no room for it.
};

/// What stands for a task in its manager's trace.
struct TraceMark {
    Tracer* tracer = nullptr;
    std::uint64_t id = 0;
    std::uint64_t bytes = 0; ///< Of its ranges.
    std::uint32_t site = 0;
};

inline constexpr std::size_t inline_accesses = 4;

/// One pooled task. The creating thread fills it in, `spawn` hands it to Core, and Core lends it to a worker.
struct alignas(cache_line) Task {
    enum class State : std::uint8_t {
        created,
        spawned,
        relayed, ///< It has succeeded and its followers may be running. Only Core's bookkeeping is left.
        ended,
        recorded, ///< It is a model for replays, and never runs itself.
    };
    /// What different threads note of it.
    enum Flag : std::uint8_t {
        cancelled = 1,
        committed = 2,    ///< It is too late to cancel it.
        refused = 4,      ///< It was cancelled in time, so none of its blocks may run.
        thrown = 8,       ///< Elects the block whose error is kept.
        saw_stop = 16,    ///< Its function may leave work undone once it is cancelled.
        late_child = 32,  ///< A child has ended after its deadline.
        made_buffer = 64, ///< A Buffer may point at it as its maker.
        traced = 128,     ///< Its `trace` is filled in.
    };
    /// What a host worker is to do with it.
    enum class Phase : std::uint8_t {
        function, ///< Run its function, and then the epilogue unless that spawned children.
        epilogue, ///< Fold its reductions, run its post, and destroy the callables that it owns.
    };

    // A task costs mostly the cache lines that move between cores, so its fields are grouped by who writes them.

    // The spawning thread, for every task.
    std::atomic<std::uint32_t> handles{0}; ///< HTasks and `waits`, plus one from `spawn` to its end.
    std::atomic<State> state{State::created};
    Phase phase = Phase::function;
    bool has_extras : 1 = false;
    bool has_settings : 1 = false; ///< Else only the `ArgumentExtras` of its extras are in use, and the rest is blank.
    bool has_deadline : 1 = false; ///< Its `start_by` counts.
    bool reduces : 1 = false;
    std::uint8_t particular_arguments : 4 = 0; ///< For prefetching, so it may wrap round.
    bool has_waits = false;
    bool has_range : 1 = false;
    bool is_empty : 1 = false; ///< Its ND-range has size zero.
    bool commutes : 1 = false; ///< Its `commuting` counts.
    bool is_copy : 1 = false;  ///< It was made by `create_copy`.
    bool has_locals = false;
    bool holds_buffers = false;           ///< It has counts of the Buffers that its accesses name.
    bool may_relay = false;               ///< Any one CPU worker can run it, so it takes part in relays.
    std::atomic<bool> has_trail{false};   ///< Its `trail` counts. Only Core's holder changes it.
    std::atomic<bool> has_spawned{false}; ///< Its function or post has spawned tasks.
    std::atomic<std::uint8_t> flags{0};
    bool has_command = false; ///< Else it has a `callable`.
    Where where;
    Function* function = nullptr; ///< `callable`, its command's function, or null.
    const KernelEntry* kernel = nullptr;
    Task* parent = nullptr;
    Group* group = nullptr;
    /// Which `wait_all` is the first to cover it. 0 until admission, unless a post spawned it.
    std::uint64_t epoch = 0;
    alignas(cache_line) Function callable;
    boost::container::small_vector<Access, inline_accesses> accesses;
    std::size_t extent = 0;      ///< Of all its arguments together, once it is prepared.
    std::uint32_t commuting = 0; ///< A bit for each of its first arguments that commutes. Later ones keep their order.
    bool omits_locals = false;   ///< If it `has_locals`: its CPU function has no parameters for them.
    Trail trail = Trail::none;   ///< What the program learns from its end. Core writes it, and only after a failure.
    Clock::time_point start_by;
    boost::container::small_vector<Task*, 2> awaited; ///< See `waits`.
    alignas(cache_line) Extent global;                ///< One work item unless `has_range`.
    Extent local;

    // The spawning thread, and others read them only when something is wrong or being traced.
    alignas(cache_line) std::int64_t command = 0;
    const char* file = "";
    int line = 0;
    std::uint32_t group_generation = 0;
    Runtime* runtime = nullptr;
    TraceMark trace;

    // Anyone, but seldom.
    alignas(cache_line) std::unique_ptr<Extras> extras; ///< Kept for reuse, and meaningful only under `has_extras`.
    /// Its manager's count of cancels. Until that changes, a child need not ask its ancestors again.
    const std::atomic<std::uint64_t>* cancels = nullptr;
    HeldError error;
    /// Once it has ended, its own failure. Before that, the cause for which it is being skipped.
    std::shared_ptr<Failure> failure;
    std::atomic<std::uint32_t> next_block{0};
    std::atomic<std::uint32_t> runners{0}; ///< Workers that are still to let go of it.
    Booking booking;

    // Core.
    alignas(cache_line) Node node;

    // Core and the host workers.
    alignas(cache_line) Relay relay;
    Task* next = nullptr;          ///< Links the tasks that workers hand back.
    std::int32_t ran_on = not_run; ///< The CPU worker's index, or `ran_on_io`.
    std::atomic<float> seconds{0}; ///< What its function took on all workers together, if that was measured.

    // The workers, and only for children and their parents.
    alignas(cache_line) Lineage lineage;
    Family family;

    static constexpr std::int32_t not_run = -1;
    static constexpr std::int32_t ran_on_io = -2;

    [[nodiscard]] bool has(Flag flag) const { return (flags.load(std::memory_order_relaxed) & flag) != 0; }
    /// Returns whether it was set already.
    bool set(Flag flag) { return (flags.fetch_or(flag) & flag) != 0; }

    /// The count that it has from `spawn` to its end.
    void add_spawners_count() {
        // The only holder needs no atomic step.
        if (handles.load(std::memory_order_relaxed) == 1) return handles.store(2, std::memory_order_relaxed);
        handles.fetch_add(1, std::memory_order_relaxed);
    }

    [[nodiscard]] Trail live_trail() const { return has_trail ? trail : Trail::none; }
    void set_trail(Trail value) {
        if (value == Trail::none && !has_trail.load(std::memory_order_relaxed)) return;
        trail = value;
        has_trail = value != Trail::none;
    }
    /// Its group, unless the TaskGroup has ended.
    [[nodiscard]] Group* living_group() const;

    Extras& more() {
        more_for_arguments();
        has_settings = true;
        return *extras;
    }
    ArgumentExtras& more_for_arguments() {
        if (!extras) extras = std::make_unique<Extras>();
        has_extras = true;
        return *extras;
    }
    /// Empty if it goes by its kernel or its command.
    [[nodiscard]] std::string_view name() const {
        if (has_settings && !extras->name.empty()) return extras->name;
        return is_copy ? "copy" : "";
    }
    /// The tasks of `wait_for`, of which it has a count each until it ends.
    [[nodiscard]] std::span<Task* const> waits() const {
        return has_waits ? std::span(awaited.data(), awaited.size()) : std::span<Task* const>();
    }
    void add_wait(Task& other) {
        if (!std::exchange(has_waits, true)) awaited.clear();
        awaited.push_back(&other);
        other.handles.fetch_add(1, std::memory_order_relaxed);
    }
    /// Readies a task that is split into blocks for that many workers.
    void share_among(std::uint32_t workers) {
        next_block.store(0, std::memory_order_relaxed);
        runners.store(workers, std::memory_order_relaxed);
    }
    [[nodiscard]] bool owns_callable() const { return !has_command && callable.has_destructor(); }
    /// Whether it has its arguments in the indexed form.
    [[nodiscard]] bool is_indexed() const { return has_settings && extras->indexed.is_used(); }
    /// If so, they are its first argument.
    [[nodiscard]] bool has_params() const { return has_settings && !extras->indexed.params.empty(); }
    [[nodiscard]] bool is_set_to_one_cpu() const {
        return where.kind == Where::Kind::cpu && where.index != Where::any_index;
    }
    [[nodiscard]] bool is_brief() const { return has_settings && extras->is_brief; }
    [[nodiscard]] bool has_post() const { return has_settings && extras->post; }
    [[nodiscard]] bool post_takes_error() const { return has_settings && extras->post_takes_error; }
    /// Whether some of the program's code must still run on a host worker before it can end.
    [[nodiscard]] bool needs_epilogue() const {
        return has_post() || owns_callable() || must_fold() || inspection() != nullptr;
    }
    [[nodiscard]] Inspection* inspection() const { return has_settings ? extras->checking.inspection.get() : nullptr; }
    /// Whether a kernel works on its inspection's copies of its ranges. Those could not overlap.
    [[nodiscard]] bool has_shadows() const { return inspection() != nullptr && !extras->has_overlaps; }
    /// Whether its epilogue reads its outputs in host memory.
    [[nodiscard]] bool looks_at_outputs() const { return has_post() || inspection() != nullptr; }
    [[nodiscard]] bool has_overlaps() const { return has_extras && extras->has_overlaps; }
    [[nodiscard]] bool has_timeout() const { return has_settings && extras->timeout != Clock::duration::zero(); }
    [[nodiscard]] bool has_reductions() const { return reduces; }
    [[nodiscard]] bool commutes_on(const Access& access) const {
        const std::size_t index = &access - accesses.data();
        return commutes && index < 32 && (commuting >> index & 1U) != 0;
    }
    [[nodiscard]] bool has_scratch() const { return has_extras && extras->scratch.is_used; }
    [[nodiscard]] std::span<const Access> arguments() const { return {accesses.data(), accesses.size()}; }
    /// Of a `scratch` argument or a stand-in, once `make_scratch` has been called.
    [[nodiscard]] std::byte* scratch_at(std::size_t argument) const {
        return extras->scratch.at(arguments(), argument);
    }
    [[nodiscard]] bool must_fold() const { return has_extras && extras->folding.is_pending; }
    [[nodiscard]] bool awaits_folds() const { return has_extras && extras->folding.unfolded != 0; }
    [[nodiscard]] bool may_deliver() const { return has_settings && extras->delivery.is_due; }
    /// Null unless it has that role.
    template <class Kind>
    [[nodiscard]] Kind* as() const {
        return has_settings ? std::get_if<Kind>(&extras->role) : nullptr;
    }
    [[nodiscard]] InternalWork internal_work() const {
        return as<role::Own>() != nullptr ? as<role::Own>()->work : InternalWork::none;
    }
    /// Of an internal task.
    [[nodiscard]] Places places() const { return as<role::Own>()->places; }
    [[nodiscard]] Bundle* bundle() const {
        return as<role::Replay>() != nullptr ? as<role::Replay>()->bundle.get() : nullptr;
    }
    /// Null unless it is a bundle that runs round after round.
    [[nodiscard]] role::Replay::Loop* loop() const {
        auto* const replay = as<role::Replay>();
        return replay != nullptr && replay->loop ? &*replay->loop : nullptr;
    }
    [[nodiscard]] bool is_bundle_of_kernels() const { return bundle() != nullptr && kernel != nullptr; }
    /// Whether its parent stands for it and its fellows, and is none of the program's tasks.
    [[nodiscard]] bool is_of_bundle() const { return parent != nullptr && parent->bundle() != nullptr; }
    /// For how many tasks it counts when a thread that spawns is held back. A bundle may name very many ranges.
    [[nodiscard]] std::size_t bulk() const { return bundle() == nullptr ? 1 : 1 + accesses.size() / inline_accesses; }
    [[nodiscard]] RangeOffset offset() const { return has_settings ? extras->offset : RangeOffset{}; }
    [[nodiscard]] int priority() const { return has_settings ? extras->priority : 0; }
    [[nodiscard]] bool may_use_device() const {
        return kernel != nullptr && (where.kind == Where::Kind::any || where.kind == Where::Kind::gpu);
    }
    /// Whether several workers may share its function.
    [[nodiscard]] bool has_blocks() const { return function->type().lead == Lead::block; }
    /// Whether a prepared task is one call of a function, on whichever CPU worker is free.
    [[nodiscard]] bool needs_any_one_cpu() const {
        return (where == ANY ? kernel == nullptr : where == CPU_ANY) && !is_empty && function != nullptr &&
               !has_blocks();
    }
    /// Whether Core has admitted it, or will have before it reads another message.
    [[nodiscard]] bool is_cores() const { return parent == nullptr || lineage.keeper == Lineage::Keeper::core; }
    [[nodiscard]] std::uint32_t depth() const { return parent == nullptr ? 0 : lineage.depth; }
    /// Makes it a child of a running task. It counts as Core's unless the workers then keep it.
    void set_parent(Task& elder) {
        parent = &elder;
        const bool is_first = elder.parent == nullptr;
        lineage.keeper.store(Lineage::Keeper::core, std::memory_order_relaxed);
        lineage.ordered_by = Lineage::OrderedBy::nothing;
        lineage.depth = elder.depth() + 1;
        lineage.landmark = elder.depth() % Lineage::landmark_interval == 0 ? &elder : elder.lineage.landmark;
        lineage.deadline = is_first ? Clock::time_point::max() : elder.lineage.deadline;
        if (elder.has_timeout()) lineage.deadline = std::min(lineage.deadline, elder.extras->deadline.load());
        lineage.serial.store(0, std::memory_order_relaxed);
    }
    /// Every ancestor of an unfinished task is unfinished too, so call these on such a task only.
    [[nodiscard]] bool descends_from(const Task& ancestor) const {
        return parent == &ancestor || ancestor_at(ancestor.depth()) == &ancestor;
    }
    /// Null if it has none at that depth.
    [[nodiscard]] const Task* ancestor_at(std::uint32_t wanted) const;
};

/// Hands the task's counts of Buffers to `take`. It has one for each run of arguments that name the same Buffer.
template <class Take>
void give_up_buffers(Task& task, Take take) {
    if (!std::exchange(task.holds_buffers, false)) return;
    const BufferState* counted = nullptr;
    for (const Access& access : task.accesses) {
        BufferState* const buffer = access.buffer();
        if (buffer != nullptr && std::exchange(counted, buffer) != buffer) take(*buffer);
    }
}

/// Visits the task's failure, if it has one, and for a bundle those of its members.
template <class Visit>
void for_each_failure(const Task& task, Visit visit) {
    if (task.failure) visit(task.failure);
    if (const auto* const replay = task.as<role::Replay>()) std::ranges::for_each(replay->failures, visit);
}

inline bool has_ended(const Segment::Reader& reader) {
    return reader.task->node.serial != reader.serial;
}

/// So that a cut does not copy them, and so that their tasks may be freed.
inline void drop_ended_readers(Segment& segment) {
    const auto is_stale = [](const Segment::Reader& reader) { return has_ended(reader); };
    auto& readers = segment.readers;
    readers.erase(std::remove_if(readers.begin(), readers.end(), is_stale), readers.end());
    if (segment.tenure == Tenure::lent) return;
    std::erase_if(segment.partial_reads, [](const Segment::PartialRead& read) { return has_ended(read.reader); });
}

/// Whether no later task is due to write the segment. An internal task is ordered as a writer, but is no task of the
/// program's.
inline bool is_last_to_write(const Task& task, const Segment& segment) {
    return segment.writer == &task ||
           (segment.tenure != Tenure::lent && segment.writer->internal_work() != InternalWork::none);
}

/// The error of a task that ran for too long. `consequence` ends its message.
std::exception_ptr timeout_error(const Task& task, std::string_view consequence);

/// Gives a task's `scratch` arguments and stand-ins their host memory. Throws `OutOfMemory`.
void make_scratch(const Task& task, Scratch::Copier copier);
/// The same for those of a bundle's members, which take that many bytes.
std::byte* make_scratch(const Task& bundle, std::size_t bytes);

// `spawn` throws these where it can tell, and Core where it could not.
NoWorker no_device_error(const Task& task, std::size_t devices);
OutOfMemory over_budget_error(const Task& task, std::uint64_t bytes, std::uint64_t budget);

/// The task for a message: `task "saxpy" (main.cc:31)`.
std::string describe(const Task& task);

/// One of its arguments for a message, counted from 1: `argument 2 is a range of 16 double`.
std::string describe_argument(const Task& task, std::size_t index);

/// An error of type `E` whose message starts with the task.
template <class E>
E error_in(const Task& task, const std::string& cause) {
    return E(describe(task) + ": " + cause);
}

} // namespace ceria::detail
