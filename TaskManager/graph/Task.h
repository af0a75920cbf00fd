#pragma once

#include "graph/Access.h"
#include "graph/HeldError.h"
#include "graph/KernelEntry.h"
#include "graph/Relay.h"
#include "graph/Segment.h"
#include "graph/Trail.h"
#include "support/Bytes.h"
#include "support/SpinLock.h"

#include <ceria/Error.h>
#include <ceria/Extent.h>
#include <ceria/Tag.h>
#include <ceria/Where.h>
#include <ceria/detail/Function.h>

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

namespace ceria::detail {

class Inspection;
class Runtime;
class Tracer;
struct Bundle;
struct Cost;
struct Failure;
struct Group;
struct Scope;
struct Task;

/// What a task of Ceria's own does. It takes its turn like any other, but marks nothing, is in no list of failures and
/// is not counted among the tasks. Only `visit`, which is for `on_each_worker`, calls a function.
enum class Chore : std::uint8_t { none, read_view, write_view, prefetch, set_through, visit };

/// Counts the commands of a device's lists, and wraps round. A stale one can at worst add a needless edge.
using CommandNumber = std::uint32_t;
using CommandNumbers = boost::container::small_vector<CommandNumber, 2>;

/// How far a task with `reduce` arguments has come.
struct Folding {
    bool is_pending = false;  ///< The host has yet to fold or drop its copies.
    bool has_started = false; ///< The next task to reduce to the same bytes may start too.
    /// Earlier reductions to its bytes that have started and not ended. It may run, but may fold only after them.
    std::uint32_t unfolded = 0;
    /// As `Node::chain`, for their folds. Once it has started, the device that folds its own, or `no_chain`.
    std::int16_t device = -1;
    std::uint64_t host_bytes = 0; ///< Of its private copies.
    CommandNumbers after;         ///< The commands that have their folds there.
    /// For each `reduce` argument, the kernel that folds it. Empty if only the host can fold one of them.
    std::vector<const KernelEntry*> kernels;
};

/// The parts of a task that most tasks lack.
struct Extras {
    std::string name;
    Function post;
    bool post_takes_error = false;
    bool error_is_handled = false;      ///< Its post took the error, and returned.
    bool was_refused = false;           ///< Its `spawn` has thrown.
    std::uint64_t first_after_post = 0; ///< The serial of the first task spawned after such a post began.
    std::vector<Task*> waits;           ///< The tasks of `wait_for`, each with one count, until this one ends.
    AlignedBytes values;                ///< Values too big for an Access.
    std::vector<Tag> awaited_tags;
    std::vector<Tag> tags;
    int priority = 0;
    Clock::duration timeout{};               ///< Zero for none.
    std::atomic<Clock::time_point> deadline; ///< Set when its CPU function starts.
    std::vector<std::uintptr_t>
        stand_ins; ///< Under `Config::check`, where its function got each range, or 0 for in place.
    std::shared_ptr<Inspection> inspection; ///< Under `Config::check`, until its epilogue.

    std::vector<Particulars> particulars;              ///< Accesses point into it, so it is reserved before it fills.
    std::vector<std::shared_ptr<BufferState>> buffers; ///< Kept alive until it ends.
    bool has_reductions = false;
    Folding folding;
    Chore chore = Chore::none;
    Places places = 0;          ///< Of a chore.
    bool may_deliver = false;   ///< It is a prefetch, or writes a Buffer that has been set to write through.
    std::size_t deliveries = 0; ///< How many pairs of a device and an argument it has seen to.

    std::shared_ptr<Bundle> bundle;    ///< The recorded tasks that it stands for.
    std::uint32_t place_in_bundle = 0; ///< If its parent has one.

    // The indexed form, which `spawn` turns into accesses.
    std::vector<std::int64_t> params;
    std::vector<bool> params_set;
    std::vector<Argument> inputs; ///< An index not yet set has no type.
    std::vector<Argument> outputs;
    bool flip = false;

    void clear();
    /// Takes what the program set on a recorded task, except for what that waits for.
    void take_settings(const Extras& model);
};

struct Edge {
    Task* task;
    /// On the host, the successor must see its predecessor's end in Core, since only that settles whether it runs.
    bool is_strict = false;
    /// The successor may be handed to the predecessor's workers before the predecessor has ended.
    bool is_followed = false;
    /// Both reduce to the same bytes, and nothing else orders them. Once followed, it counts in `Folding::unfolded`.
    bool is_fold = false;
};

/// A task's place in the graph. Only Core touches it.
struct Node {
    enum class Stage : std::uint8_t {
        waiting,    ///< For predecessors.
        queued,     ///< In one of Core's queues: to be started, or for a build, a transfer or room.
        running,    ///< With a worker.
        done,       ///< Back from its worker, but a child or a predecessor has yet to end.
        concluding, ///< In one of Core's queues again, on its way to its end.
    };
    static constexpr std::int16_t no_device = -1;
    static constexpr std::int16_t no_chain = -2;
    static constexpr std::int16_t on_host = -3;

    /// Its place in spawn order, from 1. It is 0 before admission and after the end, so a (task, serial) pair tells
    /// whether a pooled task is still the one meant.
    std::uint64_t serial = 0;
    /// In a device's lists, its own commands; before that, those of the predecessors that it follows there.
    CommandNumbers commands;
    std::size_t weight = 0;       ///< The entries that linking it added to the graph.
    std::uint32_t unfinished = 0; ///< Predecessors that have not ended.
    std::uint32_t unlisted = 0;   ///< Those among them whose edge is not followed.
    /// The one device whose lists took its predecessors, `no_device` if none did, or `no_chain` if it must wait for
    /// them all to end.
    std::int16_t chain = no_device;
    std::int16_t device = no_device; ///< Where it was placed, which may be `on_host`.
    Stage stage = Stage::waiting;
    bool is_listed = false;  ///< With a device or a relay, where successors may follow without waiting for its end.
    bool is_put_off = false; ///< On the waitlist.
    bool is_extra = false;   ///< The waitlist let it into a crowded scope, since it follows no task.
    bool feeds_host = false;
    bool owes_later = false;  ///< Its list does not write its outputs back, so it sees to that when it comes to end.
    bool uses_copies = false; ///< It counts among its segments' `device_users`.
    bool is_awaited = false;  ///< A thread sleeps until it ends.
    Scope* children = nullptr;
    boost::container::small_vector<Edge, 3> successors;

    /// Returns false if they have all ended. Else it will be started again once they have.
    bool wait_for_predecessors() {
        if (unfinished == 0) return false;
        chain = no_chain;
        stage = Stage::waiting;
        return true;
    }
    void restart() {
        commands.clear();
        weight = unfinished = unlisted = 0;
        chain = device = no_device;
        stage = Stage::waiting;
        is_listed = is_extra = feeds_host = owes_later = is_awaited = false;
        successors.clear();
        // A pooled task would otherwise keep the largest list that it ever had.
        if (successors.capacity() > 16) successors.shrink_to_fit();
        if (commands.capacity() > 16) commands.shrink_to_fit();
    }
};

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
    enum class Step : std::uint8_t {
        function, ///< Run its function, and then the epilogue unless that spawned children.
        epilogue, ///< Fold its reductions, run its post, and destroy the callables that it owns.
    };

    // A task costs mostly the cache lines that move between cores, so its fields are grouped by who writes them.

    // The spawning thread, for every task.
    std::atomic<std::uint32_t> handles{0}; ///< HTasks and `waits`, plus one from `spawn` to its end.
    std::atomic<State> state{State::created};
    Step step = Step::function;
    bool has_extras = false;
    bool has_range = false;
    bool is_empty = false; ///< Its ND-range has size zero.
    bool has_locals = false;
    bool omits_locals = false;            ///< Its CPU function has no parameters for the `local` arguments.
    bool may_relay = false;               ///< Any one CPU worker can run it, so it takes part in relays.
    std::atomic<bool> has_trail{false};   ///< Its `trail` counts. Only Core's holder changes it.
    std::atomic<bool> has_spawned{false}; ///< Its function or post has put tasks in the inbox.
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
    Trail trail = Trail::none; ///< What the program learns from its end. Core writes it, and only after a failure.
    alignas(cache_line) Extent global; ///< One work item unless `has_range`.
    Extent local;

    // The spawning thread, and others read them only when something is wrong or being traced.
    alignas(cache_line) std::int64_t command = 0;
    const char* file = "";
    int line = 0;
    std::uint32_t group_generation = 0;
    /// Its manager's: false until anything has been cancelled or given a timeout, so that a child need not ask its
    /// ancestors.
    const std::atomic<bool>* may_be_stopped = nullptr;
    TraceMark trace;

    // Anyone, but seldom.
    alignas(cache_line) Runtime* runtime = nullptr;
    std::unique_ptr<Extras> extras; ///< Kept for reuse, and meaningful only under `has_extras`.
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

    static constexpr std::int32_t not_run = -1;
    static constexpr std::int32_t ran_on_io = -2;

    [[nodiscard]] bool has(Flag flag) const { return (flags.load(std::memory_order_relaxed) & flag) != 0; }
    /// Returns whether it was set already.
    bool set(Flag flag) { return (flags.fetch_or(flag) & flag) != 0; }

    [[nodiscard]] Trail live_trail() const { return has_trail ? trail : Trail::none; }
    void set_trail(Trail value) {
        if (value == Trail::none && !has_trail.load(std::memory_order_relaxed)) return;
        trail = value;
        has_trail = value != Trail::none;
    }
    /// Its group, unless the TaskGroup has ended.
    [[nodiscard]] Group* living_group() const;

    Extras& more();
    /// Readies a task that is split into blocks for that many workers.
    void share_among(std::uint32_t workers) {
        next_block.store(0, std::memory_order_relaxed);
        runners.store(workers, std::memory_order_relaxed);
    }
    [[nodiscard]] bool owns_callable() const { return !has_command && callable.has_destructor(); }
    /// Whether it has its arguments in the indexed form.
    [[nodiscard]] bool is_indexed() const {
        return has_extras && (extras->flip || has_params() || !extras->inputs.empty() || !extras->outputs.empty());
    }
    /// If so, they are its first argument.
    [[nodiscard]] bool has_params() const { return has_extras && !extras->params.empty(); }
    [[nodiscard]] bool is_set_to_one_cpu() const {
        return where.kind == Where::Kind::cpu && where.index != Where::any_index;
    }
    [[nodiscard]] bool has_post() const { return has_extras && extras->post; }
    [[nodiscard]] bool post_takes_error() const { return has_extras && extras->post_takes_error; }
    /// Whether some of the program's code must still run on a host worker before it can end.
    [[nodiscard]] bool needs_epilogue() const {
        return has_post() || owns_callable() || must_fold() || inspection() != nullptr;
    }
    [[nodiscard]] Inspection* inspection() const { return has_extras ? extras->inspection.get() : nullptr; }
    [[nodiscard]] bool has_timeout() const { return has_extras && extras->timeout != Clock::duration::zero(); }
    [[nodiscard]] bool has_reductions() const { return has_extras && extras->has_reductions; }
    [[nodiscard]] bool must_fold() const { return has_extras && extras->folding.is_pending; }
    [[nodiscard]] bool awaits_folds() const { return has_extras && extras->folding.unfolded != 0; }
    [[nodiscard]] bool may_deliver() const { return has_extras && extras->may_deliver; }
    [[nodiscard]] Chore chore() const { return has_extras ? extras->chore : Chore::none; }
    [[nodiscard]] Bundle* bundle() const { return has_extras ? extras->bundle.get() : nullptr; }
    /// Whether its parent stands for it and its fellows, and is none of the program's tasks.
    [[nodiscard]] bool is_of_bundle() const { return parent != nullptr && parent->bundle() != nullptr; }
    [[nodiscard]] int priority() const { return has_extras ? extras->priority : 0; }
    [[nodiscard]] bool may_use_device() const {
        return kernel != nullptr && (where.kind == Where::Kind::any || where.kind == Where::Kind::gpu);
    }
    /// Every ancestor of an unfinished task is unfinished too, so call it on such a task only.
    [[nodiscard]] bool descends_from(const Task& ancestor) const;
};

inline bool has_ended(const Segment::Reader& reader) {
    return reader.task->node.serial != reader.serial;
}

/// Whether no later task is due to write the segment. A chore is ordered as a writer, but is no task of the program's.
inline bool is_last_to_write(const Task& task, const Segment& segment) {
    return segment.writer == &task || (segment.tenure != Tenure::lent && segment.writer->chore() != Chore::none);
}

/// How many tasks ahead a loop over many prefetches.
inline constexpr std::size_t prefetch_distance = 4;

/// Starts to pull in what the spawning thread writes, as far as a task like `model` uses it.
inline void prefetch_filled_part(const Task& task, const Task& model) {
    const std::size_t used = address_of(&model.accesses) + sizeof model.accesses - address_of(&model) -
                             sizeof(Access) * (inline_accesses - std::min(model.accesses.size(), inline_accesses));
    prefetch_for_write(&task, &task.epoch);
    prefetch_for_write(model.has_command ? &task.accesses : static_cast<const void*>(&task.callable),
                       pointer_to(address_of(&task) + used));
    if (model.has_range) prefetch_for_write(&task.global, &task.local);
}

/// The same, and what Core adds.
inline void prefetch_for_core(const Task& task, const Task& model) {
    prefetch_filled_part(task, model);
    prefetch_for_write(&task.runtime, model.may_relay ? static_cast<const void*>(&task + 1) : &task.relay);
}

/// The error of a task that ran for too long. `consequence` ends its message.
std::exception_ptr timeout_error(const Task& task, std::string_view consequence);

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
