#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"
#include "schedule/CommandWriter.h"
#include "schedule/CopyFinder.h"
#include "schedule/CopyWriter.h"
#include "schedule/FoldWriter.h"
#include "schedule/LateEnds.h"
#include "schedule/PackWriter.h"
#include "schedule/ReplayWriter.h"
#include "schedule/StandIns.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace ceria::detail {

/// How a task is to join a list.
struct Listing {
    const Binding& binding;
    const StandIns& stand_ins;
    std::span<const CommandNumber> after; ///< What its kernel follows. Those of earlier lists are passed over.
    /// The kernel for each of its reductions. With none, its private copies go to the host, which has room for them.
    std::span<Kernel* const> folds = {};
    std::uint32_t timed_from = command::Invocation::untimed;
};

/// What the open list moves and holds, by which it comes to be full.
struct ListBytes {
    std::uint64_t list = 0;
    std::uint64_t stage = 0;
    std::uint64_t scratch = 0;            ///< A list holds its tasks' scratch memory until it has completed.
    std::uint64_t expected_downloads = 0; ///< Among the open stage's bytes. Later tasks may take the debt over.
    bool has_some_for_host = false;       ///< Some of the list's outputs are to be written back.

    void count(std::uint64_t bytes) {
        stage += bytes;
        list += bytes;
    }
};

/// Gives each range of a task its place on the device, and adds what brings its bytes there to the open list.
class RangeWriter {
public:
    RangeWriter(Graph& graph, Directory& directory, LateEnds& late_ends, std::uint16_t device, CommandWriter& commands,
                CopyFinder& finder, CopyWriter& copies, FoldWriter& folds, ListBytes& bytes)
        : graph_(graph), directory_(directory), late_ends_(late_ends), device_(device), commands_(commands),
          finder_(finder), copies_(copies), folds_(folds), bytes_(bytes) {}

    // As in `ListWriter`.
    void work_in_place() { in_place_ = true; }
    void note_eviction() { has_evicted_ = true; }
    bool stock(const Demand& demand, const std::function<bool(const Segment&)>& is_wanted);

    /// Begins the step for the task's launch. Returns false if device memory is full, and throws as `make_scratch`
    /// does, in both cases having changed nothing.
    bool place(Task& task, const Listing& listing);
    /// The same, and it adds a pin of the caller's to each of the task's copies.
    bool place_and_pin(Task& task, const Listing& listing, std::vector<Copy*>& pins);
    /// For each of the ranges of the binding just placed.
    [[nodiscard]] std::span<const DeviceAddress> addresses() const { return addresses_; }
    // These follow that task's launch.
    void add_unpacks(Task& task, const Listing& listing, CommandIndex launch);
    void add_folds(Task& task, const Listing& listing, CommandIndex launch);

    /// Places a bundle's areas, and adds its command. Null where `place` would return false.
    const command::Replay* add_replay(Task& task, ReplayWriter& replays);

private:
    [[nodiscard]] TaskList& list() const { return commands_.list(); }
    [[nodiscard]] Demand demand_of(const Task& task, const Access& access, std::uint32_t least_alignment) const;
    void want(std::size_t index, const Task& task, const Access& access, std::uint32_t least_alignment);
    bool use_sole_holders(const Task& task, const Listing& listing);
    bool give_express_memory(const Task& task, const Listing& listing);
    bool give_own_memory(const Task& task, const Listing& listing, const Binding::Range& range, DeviceAddress& address);
    bool give_memory(Task& task, const Listing& listing);
    bool find_copies(Task& task, const Listing& listing);
    void want_loose_read(Task& task, const Binding::Range& range);
    void want_aliased(const Task& task, const Binding& binding, const Binding::Range& range);
    void want_stood_for(const Task& task, const Listing& listing);
    void want_targets(const Task& task, std::size_t index);
    void want_own_copy(const Task& task, const Binding::Range& range, std::size_t& reductions);
    void begin_step(const Task& task, std::span<const CommandNumber> after);
    void follow_moves(const Task& task);
    void use_copies(const Task& task, const Listing& listing);
    void use_own_copy(const Task& task, const Listing& listing, const Binding::Range& range, Copy& copy);
    void use_host_memory(const Task& task);
    void use(const Task& task, const Access& access, std::size_t copy);
    void note_written(const Task& task, const Access& access, Copy& copy);
    void supply(const Task& task, const Access& access, Copy& copy);
    void note_own_memory(const Task& task, const Listing& listing);
    void add_packs(const Listing& listing);

    Graph& graph_;
    Directory& directory_;
    LateEnds& late_ends_;
    std::uint16_t device_;
    CommandWriter& commands_;
    CopyFinder& finder_;
    CopyWriter& copies_;
    FoldWriter& folds_;
    ListBytes& bytes_;
    PackWriter packs_{commands_};
    bool in_place_ = false;
    bool has_evicted_ = false;

    // Of the task being added.
    std::vector<DeviceAddress> addresses_; ///< Of its binding's ranges, or its bundle's areas.
    std::vector<Pack> stand_ins_;          ///< What fills each of those from its bytes.
    std::vector<FoldWriter::Reduction> reductions_;
};

} // namespace ceria::detail
