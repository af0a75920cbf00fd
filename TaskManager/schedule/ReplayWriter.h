#pragma once

#include "gpu/CommandGraph.h"
#include "graph/Bundle.h"
#include "schedule/Binding.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

namespace ceria::detail {

/// A bundle whose members are bound to one device's kernels. It turns them into a graph of launches, once for each set
/// of places that its areas get there.
class ReplayWriter {
public:
    /// Why a bundle cannot run as one.
    enum class Obstacle : std::uint8_t { none, for_now, for_good };

    struct OwnKernels {
        std::span<Kernel* const> folds; ///< For each of the bundle's.
        ByApi<Kernel*> packers;         ///< For its members' back ends, if it has a packer.
    };

    /// How the device works.
    struct Ways {
        bool fuses;
        bool in_place;
        bool repeats; ///< As in the `DeviceLimits` of all the members' back ends.
    };

    /// Throws what binding a member does. `bind` gives a result that lasts until its next call.
    ReplayWriter(const Bundle& bundle, Ways ways, const OwnKernels& own,
                 const std::function<const Binding&(const Task&)>& bind);

    [[nodiscard]] Obstacle obstacle() const { return obstacle_; }
    [[nodiscard]] Load load();
    /// Whether the device may run a loop's rounds in batches.
    [[nodiscard]] bool may_repeat() const { return may_repeat_; }
    /// Whether some members are native functions, which may throw.
    [[nodiscard]] bool has_calls() const { return has_calls_; }
    /// Of a new copy, and of one that is there already.
    [[nodiscard]] std::uint32_t alignment() const { return alignment_; }
    [[nodiscard]] std::uint32_t least_alignment(std::size_t area) const { return least_alignments_[area]; }
    /// Whether the bundle has a joined form, in which each range would be aligned for its kernels too, and each value
    /// would still have its part.
    [[nodiscard]] bool suits_joined_form() const;
    /// Enough for the members' params and private copies, and the rows of their fused launches. It may be 0.
    [[nodiscard]] std::size_t table_bytes() const { return table_bytes_; }
    /// For the members' scratch memory and stand-ins. It may be 0.
    [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }

    /// Whether a member feeds a by-value parameter from that part of the bundle.
    [[nodiscard]] bool reads_values_from(std::size_t part) const { return has_values_[part]; }
    /// Takes those values afresh, from host memory. Throws `ArgumentError` for a number that does not fit.
    void read_values();

    /// `places` has each area's address, and then those of the scratch memory and the table, if they have any bytes.
    /// For a device that works in place it has only the scratch memory's. The same places and values give the same
    /// graph, as long as they are among the last few.
    const command::Replay& replay_at(std::span<const DeviceAddress> places);
    /// What makes that replay the body of a loop with this flag. Only if it `may_repeat`.
    [[nodiscard]] RoundBatch batch_at(std::span<const DeviceAddress> places, const Region& flag,
                                      DeviceAddress tally) const;

private:
    /// A member or a fold.
    struct Bound { // NOLINT(bugprone-exception-escape): as for its launch
        const Bundle::Step* step;
        Bundle::StepId id;
        command::Launch launch; ///< With its values, and no addresses yet.
        std::vector<Binding::Range> ranges = {};
        std::size_t in_table = 0;                     ///< The place of its params, or of a fold's first copy.
        std::vector<const Access*> stood_for = {};    ///< Its ranges that have stand-ins.
        std::vector<Binding::Value> from_memory = {}; ///< Its values that were given with `in`.
    };

    /// Where things are in one graph.
    struct Places {
        std::span<const DeviceAddress> areas;
        DeviceAddress scratch;
        DeviceAddress table;
    };

    struct Known {
        std::vector<DeviceAddress> places;
        std::vector<std::byte> values;
        command::Replay replay;
    };

    void add(const Bundle::Member& member, const Binding& binding);
    void add(const Bundle::Fold& fold, Kernel& kernel);
    void add_values(Bound& bound, const Task& task, const Binding& binding);
    void lay_out_table();
    [[nodiscard]] command::Replay write(std::span<const DeviceAddress> places, std::size_t most_table_bytes) const;
    /// Returns the commands that its followers come after.
    CommandEdges write_step(const Bound& bound, const Places& places, CommandEdges after, CommandGraph& graph) const;
    [[nodiscard]] command::Launch launch_at(const Bound& bound, const Places& places) const;
    /// Of one of the program's bytes.
    [[nodiscard]] DeviceAddress place_of(std::uintptr_t byte, std::span<const DeviceAddress> areas) const;

    const Bundle& bundle_;
    bool fuses_;
    bool in_place_;
    bool may_repeat_;
    bool has_calls_ = false;
    ByApi<Kernel*> packers_;
    std::size_t launches_ = 0; ///< Before any are fused.
    bool may_merge_ = false;   ///< Into one launch, in which some members wait for others.
    Obstacle obstacle_ = Obstacle::none;
    KernelTime time_;
    std::uint32_t alignment_ = widest_alignment;
    std::vector<std::uint32_t> least_alignments_;
    std::vector<Bound> steps_; ///< In the order of their levels, once all have been added.
    std::unordered_map<const Access*, std::size_t> private_copies_; ///< Their places in the table.
    std::unordered_map<const Access*, std::size_t> in_scratch_;     ///< The places of scratch memory and stand-ins.
    std::vector<bool> has_values_;                                  ///< By part.
    std::vector<std::size_t> value_readers_;                        ///< The steps that have values from memory.
    std::vector<std::byte> values_;                                 ///< Those, as last read.
    std::size_t scratch_bytes_ = 0;
    AlignedBytes params_;         ///< The start of the table.
    std::vector<Refill> refills_; ///< Of the private copies, for a table at the start of arena 0.
    std::size_t table_bytes_ = 0;
    std::deque<Known> known_; ///< The latest first.
};

} // namespace ceria::detail
