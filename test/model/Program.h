#pragma once

// A test program as a plain value. Any part of one is a program too: a step that has lost its object is left out.

#include <ceria/Where.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

namespace ceria::model {

using Word = std::uint32_t;
/// Names a step, and the task that it spawns. They count from 1.
using Id = std::uint32_t;

/// The program's array as it is, `adopt(array)`, `allocate`, and `adopt(std::move(vector))`.
enum class Home : std::uint8_t { lent, borrowed, allocated, moved };

constexpr bool has_array(Home home) {
    return home == Home::lent || home == Home::borrowed;
}

struct Store {
    Home home = Home::lent;
    std::size_t size = 0;
    bool is_pinned = false;
    Id maker = 0; ///< The task that makes it for its children, if any.
};

/// Words of one store: a plain range, a tile if `ld` is not 0, or a box if `height` is not 0 either.
struct Region {
    std::size_t store = 0;
    std::size_t first = 0;
    std::size_t cols = 0;
    std::size_t rows = 1; ///< In each plane.
    std::size_t ld = 0;
    std::size_t col = 0; ///< Of `first`, in the tile's matrix or the box's array.
    std::size_t planes = 1;
    std::size_t height = 0; ///< The rows in a plane of the box's array.
    std::size_t row = 0;    ///< Of a box's `first`, in its plane.
    bool is_pitched = false;

    [[nodiscard]] std::size_t row_count() const { return planes * rows; }
    [[nodiscard]] std::size_t size() const { return row_count() * cols; }
    /// The words from its first to its last.
    [[nodiscard]] std::size_t span() const { return size() == 0 ? 0 : start_of(row_count() - 1) + cols - first; }
    [[nodiscard]] bool has_gaps() const { return span() != size(); }
    [[nodiscard]] bool is_box() const { return height != 0; }
    /// Whether it is a plain tile or box. A kernel gets that with no gaps, so it cannot alias another argument.
    [[nodiscard]] bool is_packed() const { return ld != 0 && !is_pitched; }
    /// Where a row is in the store. Rows count through all the planes.
    [[nodiscard]] std::size_t start_of(std::size_t index) const {
        return first + (index < rows ? index : index / rows * height + index % rows) * ld;
    }
    /// Where the word of that index in the region is in the store.
    [[nodiscard]] std::size_t at(std::size_t index) const {
        return index < cols ? first + index : start_of(index / cols) + index % cols;
    }
    [[nodiscard]] std::size_t words_shared_with(const Region& other) const;
    [[nodiscard]] bool overlaps(const Region& other) const { return words_shared_with(other) != 0; }
    friend bool operator==(const Region&, const Region&) = default;
};

/// `blend` and `stir` are `inout`, `fill` is `overwrite`, `add` is `commute`, and the others reduce. See Arithmetic.h.
enum class Mode : std::uint8_t { blend, stir, fill, add, sum, min, max, compose };

constexpr bool reduces(Mode mode) {
    return mode >= Mode::sum;
}

struct Output {
    Region region;
    Mode mode = Mode::blend;
};

/// One argument's words, and what the task does with them.
struct Use {
    Region region;
    bool reads = false;
    bool writes = false;
    bool reduces = false;
    bool commutes = false;
};

/// A `copy` has an input and one output to `fill`, and none of the arithmetic.
enum class Code : std::uint8_t { sync, function, blocks, kernel, kernel_or_function, kernel_or_blocks, native, copy };
/// Every post looks at the outputs first. It edits only lent ones.
enum class Post : std::uint8_t { none, looks, edits, spawns, throws, takes_error };
enum class Deadline : std::uint8_t { none, far_off, past };

struct Step;
using Body = std::vector<Step>;

/// Group 0 stands for no group.
inline constexpr std::size_t group_count = 3;
/// The one that has `Program::max_in_flight`.
inline constexpr std::size_t limited_group = 2;

struct Task {
    Code code = Code::function;
    std::optional<Region> salt;   ///< One word that feeds a by-value parameter.
    std::optional<Word> own_salt; ///< Without that, the value to pass. By default it comes from the task's id.
    std::optional<Region> count;  ///< Of a copy: one word that says how many to copy.
    Region input;
    std::vector<Region> more_inputs; ///< Only where it stands for a whole loop.
    std::vector<Output> outputs;     ///< One or two. A sync task has none, and a whole loop any number.
    std::optional<Word> scratch;     ///< So many words, in place of a second output.
    Word items = 8;
    Where where;
    int priority = 0;
    std::size_t group = 0;
    std::optional<Id> awaited;
    std::optional<int> awaited_tag;
    std::optional<int> tag;
    Post post = Post::none;
    Deadline deadline = Deadline::none;
    bool throws = false;
    bool has_timeout = false;     ///< One that never expires.
    bool is_cancelled = false;    ///< Before it is spawned.
    bool is_gate = false;         ///< It stands still until its spawner is about to block, so that tasks pile up.
    bool is_forgotten = false;    ///< Its handle is dropped at once.
    bool lends_addresses = false; ///< Its children name Buffers by the addresses that it was given.
    Body body;                    ///< What its function does after the arithmetic.
    Id recorded_as = 0;           ///< Of a replay's member: the step that it is a copy of.

    /// The id that its salt and the library's messages have, if its step has this one.
    [[nodiscard]] Id name(Id own) const { return recorded_as != 0 ? recorded_as : own; }
    [[nodiscard]] std::vector<Use> uses() const;
    [[nodiscard]] bool commutes() const;
    [[nodiscard]] bool names(std::size_t store) const;
    [[nodiscard]] bool conflicts_with(const Region& region, bool writes) const;
};

/// The spawner reads a plain range, and may then change it. A Buffer is reached through a view.
struct Access {
    Region region;
    bool writes = false;
    bool keeps_view = false;
    bool skips_view = false; ///< Reads an adopted array itself.
};
/// Reads the kept views again, changes those that write, and ends them.
struct CloseViews {};
struct Prefetch {
    Region region;
    Where place;
};
struct WriteThrough {
    Region region;
    std::vector<Where> places;
};
/// Drops the store's Buffer, whatever is in flight, and gives it a new home. An array keeps its words.
struct Renew {
    std::size_t store = 0;
    Home home = Home::lent;
};
struct Wait {
    Id task = 0;
};
/// `wait_all` for group 0.
struct WaitGroup {
    std::size_t group = 0;
    bool ends = false;    ///< By its destructor,
    bool by_then = false; ///< or else by `then`, whose callback the spawner waits for.
};
struct Cancel {
    Id task = 0;
    bool is_late = false; ///< Core has read the spawns so far, and handed on what it could.
};
struct CancelGroup {
    std::size_t group = 1;
};
struct ReleaseTag {
    int tag = 0;
};
/// Scripted devices complete nothing until the spawner is about to block.
struct Stall {};
/// Records tasks that have no post, tag, gate or children, and that `spawn` will not refuse.
struct RecordTasks {
    Body tasks;
};
/// The arguments of `spawn_while`.
struct Loop {
    Region flag;
    std::uint64_t most = 0;
    Task whole; ///< All its rounds as one task, which `completed` makes.
};
/// Spawns a recording. Its id stands for the replay's handle, and the next ids are kept for its members.
struct Replay {
    Id recording = 0;
    std::optional<Loop> loop; ///< With one, the members stand for its last round.
    Body members;             ///< Copies of the recorded tasks, which `completed` makes.
};

using Action = std::variant<Task, Access, CloseViews, Prefetch, WriteThrough, Renew, Wait, WaitGroup, Cancel,
                            CancelGroup, ReleaseTag, Stall, RecordTasks, Replay>;

struct Step {
    Id id = 0;
    Action action;
    bool is_on_new_thread = false; ///< Which the spawner joins, so the serial order is the same.
};

/// With `core` one thread drives Core on scripted devices. See CoreMachine.h.
enum class Driver : std::uint8_t { scripted, core, devices };

/// The manager that a program runs on.
struct Setup {
    Driver driver = Driver::scripted;
    unsigned cpu_workers = 2;
    unsigned devices = 1;
    unsigned devices_in_place = 0; ///< The first so many. On OpenCL any number turns `zero_copy` on.
    std::uint64_t device_memory = 0;
    bool pipeline = true;
    bool fuse = true;
    bool check = false;
    bool is_prompt = false;
    unsigned script_seed = 1;
};

struct Program {
    Setup setup;
    std::vector<Store> stores;
    /// They run side by side, each on stores and tags of its own. Only the first has tasks outside groups.
    std::vector<Body> threads;
    std::size_t max_in_flight = 1;
};

/// The steps within a step: a parent's, a recording's or a replay's. Null for any other.
template <class AnyStep>
auto* inner_steps(AnyStep& step) {
    if (auto* task = std::get_if<Task>(&step.action)) return &task->body;
    if (auto* recording = std::get_if<RecordTasks>(&step.action)) return &recording->tasks;
    auto* replay = std::get_if<Replay>(&step.action);
    return replay == nullptr ? nullptr : &replay->members;
}

/// Calls `visit` with each step, and then with those within it.
template <class Steps, class Visit>
void for_each_step(Steps& body, const Visit& visit) {
    for (auto& step : body) {
        visit(step);
        if (auto* inner = inner_steps(step)) for_each_step(*inner, visit);
    }
}

Id last_id(const Program& program);

/// The program with the members of its replays, and with the steps that each body owes: to end its views and groups,
/// and for a thread also to wait and to read every store that it has used.
Program completed(Program program);

} // namespace ceria::model
