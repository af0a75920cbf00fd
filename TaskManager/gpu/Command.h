#pragma once

// What a device can be asked to do. Each command stands for a run of rows, and not for one task.

#include "gpu/Device.h"
#include "gpu/RoundBatch.h"
#include "graph/HeldError.h"
#include "memory/Copy.h"

#include <boost/container/small_vector.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace ceria::detail {

struct CommandGraph;
struct Task;

/// A command's place in its graph.
using CommandIndex = std::uint32_t;

/// Bytes that cross the bus: one run, or the rows of a rectangle.
struct Transfer {
    DeviceAddress device;
    std::byte* host = nullptr;
    std::uint64_t bytes = 0;
    std::uint32_t padding = 0; ///< Bytes before `device` that a packed copy may run through.
    /// An older download of these bytes is on its way. Only unpacking is sure to come after that has landed.
    bool needs_staging = false;
    bool is_repeat = false;       ///< That older one is of the same list, and perhaps of the same command.
    std::uint64_t rows = 1;       ///< They share `bytes`.
    std::uint64_t host_pitch = 0; ///< An upload with none repeats one row.
    std::uint64_t device_pitch = 0;

    [[nodiscard]] std::uint64_t width() const { return bytes / rows; }
};

/// Host bytes that are packed into, or unpacked from, a staged `Piece`.
struct Part {
    std::byte* host;
    std::uint32_t offset; ///< Within the piece.
    std::uint32_t bytes;
};

/// One copy command of the driver's, between the device and pinned memory.
struct Piece {
    DeviceAddress device;
    std::uint64_t bytes = 0;
    std::byte* pinned = nullptr; ///< The program's own memory. Null if it goes through staging memory.
    std::uint32_t first_part = 0;
    std::uint32_t parts = 0;
    std::uint64_t rows = 1; ///< Staging memory has them packed.
    std::uint64_t host_pitch = 0;
    std::uint64_t device_pitch = 0;
};

/// The work-groups that a task takes of a flat launch. It takes none if it cannot be in one.
struct FlatShare {
    std::array<std::uint32_t, 3> local{};
    std::uint32_t groups = 0;
};

namespace command {

/// Does nothing, and follows what its edges say.
struct Join {};

/// Transfers that are independent of each other.
struct HostCopy {
    std::vector<Transfer> transfers;
    // `pack_copies` fills these in.
    std::vector<Piece> pieces;
    std::vector<Part> parts;

    [[nodiscard]] std::span<const Part> parts_of(const Piece& piece) const {
        return std::span(parts).subspan(piece.first_part, piece.parts);
    }
};
struct Upload : HostCopy {};
struct Download : HostCopy {
    /// Earlier lists that have not completed may write its bytes, so it follows their kernels too.
    bool follows_earlier_lists = true;
};

/// Sets memory to repeated patterns. The scheduler fills host memory itself, with a pattern of any size.
struct Fill {
    struct Run {
        DeviceAddress to;
        std::uint64_t bytes = 0;
        std::span<const std::byte> pattern;
    };
    std::vector<Run> runs;
};

/// Copies within the device or from a peer, one after the other.
struct Move {
    struct Run {
        static constexpr std::int32_t no_peer = -1;

        DeviceAddress to;
        DeviceAddress from;
        Rect rect;
        std::int32_t peer = no_peer;
    };
    std::vector<Run> runs;
};

/// Independent tasks of one kernel or native function, which differ only in their rows and ND-ranges.
struct Invocation { // NOLINT(bugprone-exception-escape): moving a small_vector of plain values throws nothing
    static constexpr std::uint32_t untimed = UINT32_MAX;

    Kernel* kernel = nullptr;
    LaunchShape shape;               ///< Of the first task.
    std::vector<LaunchShape> shapes; ///< Of each task. Empty if they are all alike.
    // Most commands of an irregular list have one task, and then lie in one piece of memory.
    /// Of the first task. The others have their ranges in the same arenas.
    boost::container::small_vector<Operand, 4> operands;
    /// Each task's values and offsets, laid out as the signature says.
    boost::container::small_vector<std::byte, 64> rows;
    std::uint32_t tasks = 0;
    std::uint32_t measured_tasks = 1; ///< How many of them `widen_operand` has taken in, with the first.
    /// Null for Ceria's own kernels, such as a fold or a pack, and if the list has only a receipt for that task.
    const Task* first_task = nullptr;

    /// It is to be timed if one launch has at least this many tasks. The answer is in the next two.
    std::uint32_t timed_from = untimed;
    std::uint32_t timed_tasks = 0;
    float seconds = 0;

    [[nodiscard]] std::span<const Operand> first_operands() const { return {operands.data(), operands.size()}; }

    /// Counts one more task, and returns its row, which is for the caller to fill.
    std::byte* add_row() {
        const std::size_t end = rows.size();
        const std::size_t size = end + kernel->signature.row_size;
        if (size > rows.capacity()) rows.reserve(4 * size);
        rows.resize(size, boost::container::default_init);
        ++tasks;
        return rows.data() + end;
    }

    /// Makes a pointer's operand stand for another task's range too, so that `for_each_reach` can bound all its rows.
    void widen_operand(std::size_t index, std::uint64_t bytes, bool writes) {
        if (!kernel->signature.parameters[index].is_buffer()) return;
        operands[index].bytes = std::max(operands[index].bytes, bytes);
        operands[index].writes = operands[index].writes || writes;
    }
};

struct Launch : Invocation { // NOLINT(bugprone-exception-escape): as for Invocation
    Form form = Form::original;
    /// The device may refuse this shape. The scheduler then tries the original form, and answers through `form` and
    /// `is_refused`. Nothing in the lists depends on such a task.
    bool is_trial = false;
    bool is_refused = false;
    bool has_aliases = false; ///< Some of its ranges overlap, so the original form is not tried.
    bool is_merged = false;   ///< The one command that it follows runs its tasks.
    bool is_strand = false;   ///< Its tasks are not independent, but run in the order of their rows.
    bool is_early = false; ///< In a device's own graph, it may start before the one launch that it follows has ended.
    /// Where the device finds the rows, if one launch runs them all. `fuse_launches` sets it.
    std::optional<DeviceAddress> table;

    FlatShare flat; ///< Of the first task, or of them all if their ND-ranges differ.

    [[nodiscard]] bool is_mixed() const { return !shapes.empty(); }
    /// Whether the launch that its tasks share is to be flat.
    [[nodiscard]] bool is_flat() const {
        return is_mixed() || (flat.groups != 0 && (shape.dimensions == 3 || shape.has_offset()));
    }
    [[nodiscard]] std::size_t flat_groups() const { return std::size_t{flat.groups} * (is_mixed() ? 1 : tasks); }
    [[nodiscard]] LaunchShape flat_shape() const {
        return {{flat_groups() * flat.local[0], flat.local[1], flat.local[2]}, flat.local, 3};
    }
    [[nodiscard]] const LaunchShape& shape_of(std::uint32_t task) const { return is_mixed() ? shapes[task] : shape; }

    /// Two such launches side by side could race for a variable, or each hold the room that the other's groups need.
    [[nodiscard]] bool must_take_turns() const {
        const Signature& own = kernel->signature;
        return own.shares_variables || (own.may_await_groups && (is_mixed() || shape.items() > shape.group_size()));
    }

    /// How many launches of the driver's it takes.
    [[nodiscard]] std::uint32_t launches() const { return is_merged ? 0 : table ? 1 : tasks; }
    /// One of those. The result points into this command.
    [[nodiscard]] detail::Launch at(std::uint32_t index) const {
        const std::byte* const row = rows.data() + std::size_t{index} * kernel->signature.row_size;
        if (!table) return {kernel, form, shape_of(index), first_operands(), row, 1, {}, false, flat.local};
        if (!is_flat()) return {kernel, is_strand ? Form::strand : form, shape, first_operands(), row, tasks, *table};
        return {kernel, Form::flat, flat_shape(), first_operands(), row, tasks, *table};
    }
};

/// Runs the tasks of several launches, whatever their kernels and the edges between them.
struct Merged {
    MergedLaunch launch; ///< Its table is at that offset in the graph's.
    /// If it is timed: the launches whose counters its table has from `counters_at` on.
    std::vector<CommandIndex> members;
    std::uint32_t counters_at = 0;
    std::uint32_t counters_end = 0;
    std::uint32_t depth = 0; ///< The longest chain of work-groups that wait for each other.
};

/// One task's native function.
struct Call : Invocation { // NOLINT(bugprone-exception-escape): as for Invocation
    HeldError thrown;

    /// What `Device::call` takes. The result points into this command.
    [[nodiscard]] detail::Launch on(Queue queue) const {
        return {kernel, Form::original, shape, first_operands(), rows.data(), 1, {}, false, {}, queue};
    }
};

/// A graph that is kept between replays. It has only launches, which are fused already and none of which is a trial,
/// and calls of native functions that may be captured.
struct Replay {
    std::shared_ptr<const CommandGraph> graph;
    std::optional<Api> api; ///< That of all its kernels, if they have one.
    std::uint64_t launches = 0;
    /// The same with a command for each task, if they might all merge. Each then waits only for its own predecessors.
    std::shared_ptr<const CommandGraph> unfused = nullptr;
    bool has_calls = false;
    HeldError thrown = nullptr;                     ///< By one of those. The commands after it have been left out.
    std::optional<RoundBatch> batch = std::nullopt; ///< If it is a loop's round, which the device may repeat.

    // The `Planner` puts its own version in `graph`, and fills these in.
    std::shared_ptr<const CommandGraph> original = nullptr;
    bool is_spread = false; ///< Its launches go where the graph's routing says, and not all to the run queue.
    /// If it has merged launches, the offset of its table in the slot's arena.
    std::optional<std::uint64_t> merged_table = std::nullopt;
};

} // namespace command

} // namespace ceria::detail
