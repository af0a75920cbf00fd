#pragma once

// The parts of a task that most tasks lack. Each kind of task has a type for its own.

#include "graph/Access.h"
#include "graph/HeldError.h"
#include "graph/KernelEntry.h"
#include "graph/Node.h"
#include "graph/RoundTally.h"
#include "graph/Scratch.h"
#include "graph/Segment.h"
#include "support/Bytes.h"
#include "support/SpinLock.h"

#include <ceria/Tag.h>
#include <ceria/detail/Function.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ceria::detail {

class Inspection;
struct Bundle;
struct Failure;
struct Group;
struct Loan;

/// What a task of Ceria's own does. It takes its turn like any other, but marks nothing, is in no list of failures and
/// is not counted among the tasks. Only `visit`, which is for `on_each_worker`, calls a function.
enum class InternalWork : std::uint8_t { none, read_view, write_view, prefetch, set_through, visit, lend };

/// Who a task is: one of the program's, one of Ceria's own, or one that stands for a replay's recorded tasks.
namespace role {
struct Program {};
struct Own {
    InternalWork work;
    Places places = 0;
    std::shared_ptr<Loan> loan = nullptr; ///< For `lend`.
};
/// One of the program's too: a copy whose length an earlier task computes.
struct CountedCopy {
    std::size_t element_size;
    bool is_settled = false;           ///< Core has read the count.
    std::optional<Access> unread = {}; ///< The end of its source, while that is cut off. Core's.
};
struct Replay {
    /// Of `spawn_while`, whose one task runs the members again and again.
    struct Loop {
        Region flag;
        std::uint64_t rounds_left;
        bool is_in_round = false;
        bool is_counted = false; ///< By `Rounds`, among the loops that are running.
        RoundTally tally = {};   ///< Of its latest start.

        /// Since that start, once it has ended.
        [[nodiscard]] std::uint64_t rounds_run() const { return std::max<std::uint64_t>(tally.rounds, 1); }
    };

    std::shared_ptr<Bundle> bundle;
    bool runs_again = false; ///< A kept member has been handed over, so its function has more to spawn. Core's.
    std::vector<std::shared_ptr<Failure>> failures = {}; ///< Of its members. It has no error of its own for those.
    std::optional<Loop> loop = {};
};
/// Its post is a callback of `then`.
struct Continuation {
    Group* group; ///< That it follows and ends, or null.
};
/// It is never spawned. It stands for the tasks of one replay, which are its `waits`.
struct Handle {};
} // namespace role
using Role = std::variant<role::Program, role::Own, role::CountedCopy, role::Replay, role::Continuation, role::Handle>;

/// The first global ids of an ND-range.
using RangeOffset = std::array<std::uint32_t, 3>;

/// Arguments that are set one by one, which `spawn` turns into accesses.
struct IndexedForm {
    std::vector<std::int64_t> params;
    std::vector<bool> params_set;
    std::vector<Argument> inputs; ///< An index not yet set has no type.
    std::vector<Argument> outputs;
    std::vector<std::shared_ptr<BufferState>> buffers; ///< Keeps those that they name until the task ends.
    bool flip = false;

    [[nodiscard]] bool is_used() const { return flip || !params.empty() || !inputs.empty() || !outputs.empty(); }
    void clear();
};

/// How far a task with `reduce` arguments has come.
struct Folding {
    bool is_used = false;
    bool is_pending = false; ///< The host has yet to fold or drop its copies.
    bool has_started = false;
    bool folds_as_it_runs = false; ///< Its blocks' copies are folded by the workers as they are finished.
    /// The reductions just before it to its bytes that have not ended. It may run, but may fold only after them.
    std::uint32_t unfolded = 0;
    std::uint32_t unstarted = 0; ///< Among those.
    /// As `Node::chain`, for their folds. Once it has started, the device that folds its own, or `no_chain`.
    std::int16_t device = Node::no_device;
    std::uint64_t host_bytes = 0; ///< Of its private copies.
    CommandNumbers after;         ///< The commands that have their folds there.
    std::uint32_t commands = 0;   ///< How many of its own commands are folds.
    /// For each `reduce` argument, the kernel that folds it. Empty if only the host can fold one of them.
    boost::container::small_vector<const KernelEntry*, 2> kernels;

    void clear();
};

/// For a prefetch, or a task that writes a Buffer which has been set to write through.
struct Delivery {
    bool is_due = false;
    std::size_t done = 0; ///< How many pairs of a device and an argument it has seen to.
};

/// Under `Config::check`.
struct Checking {
    std::vector<std::uintptr_t> stand_ins;  ///< Where its function got each range, or 0 for in place.
    std::shared_ptr<Inspection> inspection; ///< Until its epilogue.
};

/// What tiles, reductions, overlaps, temporaries and large values add to a task. Floods of kernels have these and no
/// settings, so they lie together, in few cache lines.
struct ArgumentExtras {
    std::vector<Particulars> particulars; ///< Accesses point into it, so it is reserved before it fills.
    AlignedBytes values;                  ///< Values too big for an Access.
    const KernelEntry* packer = nullptr;  ///< Null unless it may use a device, and give a range a stand-in there.
    bool has_overlaps = false;            ///< Some of its ranges are aliased or copied.
    bool has_attachments = false;         ///< Some are images or symbols.
    Scratch scratch;
    Folding folding;

    void clear_arguments() {
        particulars.clear();
        values.clear();
        packer = nullptr;
        has_overlaps = has_attachments = scratch.is_used = false;
        if (folding.is_used) folding.clear();
    }
};

struct alignas(cache_line) Extras : ArgumentExtras {
    // What the program has set.
    std::string name;
    Function post;
    bool post_takes_error = false;
    std::vector<Tag> awaited_tags;
    std::vector<Tag> tags;
    int priority = 0;
    Clock::duration timeout{}; ///< Zero for none.
    RangeOffset offset{};

    bool error_is_handled = false;           ///< Its post took the error, and returned.
    bool was_refused = false;                ///< Its `spawn` has thrown.
    std::uint64_t first_after_post = 0;      ///< The serial of the first task spawned after such a post began.
    std::atomic<Clock::time_point> deadline; ///< Set when its CPU function starts.

    bool is_brief = false;   ///< See `Outside::prepare`.
    HeldError outside_error; ///< From `Outside::end`, until Core takes it.

    Role role;
    IndexedForm indexed;
    Delivery delivery;
    Checking checking;

    /// Whether the program has given it nothing but a name, an ND-range and arguments.
    [[nodiscard]] bool has_no_settings() const;
    /// The same, and its arguments need no memory of its own.
    [[nodiscard]] bool only_describes() const { return has_no_settings() && !folding.is_used && !scratch.is_used; }
    void clear_settings();
    /// Takes what the program set on a recorded task, except for what that waits for.
    void take_settings(const Extras& model);
};

} // namespace ceria::detail
