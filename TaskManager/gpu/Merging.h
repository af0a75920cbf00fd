#pragma once

// Which launches of different kernels or levels may be one, and the pass that makes them so. Nothing else decides that.

#include "gpu/CommandGraph.h"
#include "gpu/MergedTable.h"
#include "gpu/Merger.h"

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// An upload of the table costs about as much as the launches that fewer would save.
inline constexpr std::size_t fewest_merged_launches = 4;

/// Why some small tasks of a kernel that fuses are never in a merged launch, for the user. Empty if all can be.
std::string_view why_never_merged(const Signature& kernel);

/// It keeps its arrays from one graph to the next.
class MergingPass {
public:
    explicit MergingPass(const DeviceLimits& limits) : limits_(limits) {}

    /// Puts a `Merged` command before each run of small launches whose kernels share a module, and appends its table to
    /// the graph's. The graph is sorted.
    void run(CommandGraph& graph, const Seats& seats, bool is_timed);

    /// The launches of that graph which lacked only a seat.
    [[nodiscard]] std::span<const CommandIndex> unseated() const { return unseated_; }
    /// How many of its launches had one, and were small enough.
    [[nodiscard]] std::size_t seated() const { return entrants_.size(); }

private:
    /// Launches may be one if they are of a kind.
    struct Kind {
        MergedModule* module;
        bool is_bulky; ///< It needs much local memory, so few of its work-groups fit the card.

        friend bool operator==(const Kind&, const Kind&) = default;
    };
    struct Entrant {
        MergedTable::Candidate candidate;
        Kind kind;
        std::size_t first_range;
    };
    /// What a command that comes after the start of the open run is to it.
    struct Standing {
        std::uint64_t run = 0;    ///< For which the rest holds. Any other command comes before that run.
        bool is_deferred = false; ///< It comes after the merged launch, and so must all that follow it.
        std::uint32_t first = 0;  ///< In `meanings_`: the members that a command must wait for if it follows this one.
        std::uint32_t end = 0;
    };

    void enter(const CommandGraph& graph, const Seats& seats);
    [[nodiscard]] bool is_small(const command::Launch& launch, MergedTable::Candidate& candidate);
    void merge_kind(CommandGraph& graph, const Kind& kind);
    bool gather(const Command& command);
    bool join_run(const Command& command, const Entrant& entrant);
    void close_run(CommandGraph& graph, const Kind& kind);

    DeviceLimits limits_;
    bool is_timed_ = false;
    std::vector<Entrant> entrants_; ///< In the graph's order.
    std::vector<merged::Record> ranges_;
    std::vector<CommandIndex> unseated_;
    std::vector<CommandIndex> order_;

    // Of the open run.
    std::uint64_t run_ = 1;
    std::size_t start_ = 0; ///< In `order_`.
    MergedTable table_;
    std::vector<Standing> standings_; ///< By command.
    std::vector<MergedTable::MemberIndex> meanings_;
    std::vector<CommandIndex> outside_;             ///< What its members follow before its start.
    std::vector<MergedTable::MemberIndex> earlier_; ///< What `gather` has found.
};

} // namespace ceria::detail
