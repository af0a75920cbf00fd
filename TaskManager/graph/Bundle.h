#pragma once

#include "graph/HostPlan.h"
#include "graph/Task.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ceria::detail {

class ReplayWriter;

/// Recorded kernels, or CPU tasks, in a row, whose order is worked out once. A replay of them passes through Core as
/// one task, which names each byte that they do, in the way that they do together.
///
/// Where they could not all simply run, as when an input is marked, that task goes to a host worker and spawns the
/// members as its children. Each then meets its own fate, and its parent only passes that on.
struct Bundle {
    struct Member {
        const Task* task;
        std::uint32_t level;                     ///< Members of one level are independent.
        std::vector<std::uint32_t> earlier = {}; ///< The places of the kernels that it follows, if it `has_edges`.
    };

    /// Bytes that need one copy on a device, since members' ranges run across its parts.
    struct Area {
        Region region;
        std::size_t first_part;
        std::size_t end_part;
    };

    std::vector<Member> members; ///< In spawn order.
    /// Keeps the members if they are kernels. CPU tasks own the program's callables, which Core must not destroy, so
    /// the callable of the bundle's task keeps those until its epilogue.
    std::vector<std::shared_ptr<const Task>> kernel_tasks;
    std::string description;
    std::vector<Argument> parts; ///< Disjoint, in address order.
    std::vector<Area> areas;
    std::vector<const Task*> one_of_each_command;
    bool is_chain = false;
    bool has_edges = false;            ///< If they were too many, each level follows all of the one below.
    std::optional<HostPlan> host_plan; ///< If the members are CPU tasks.

    /// It has met something that will not change, so later replays spawn the members themselves.
    std::atomic<bool> is_unsuited{false};
    std::map<std::uint16_t, std::shared_ptr<ReplayWriter>> writers; ///< Core's, by device.

    /// The index of the area that has a member's range.
    [[nodiscard]] std::size_t area_at(std::uintptr_t address) const;
};

/// Whether a prepared task is nothing but a launch, or one call of a CPU function, on ranges.
bool may_be_bundled(const Task& task);

class BundleBuilder {
public:
    /// Takes a task that `may_be_bundled`. Returns false, having changed nothing, if it should start another bundle.
    bool add(const std::shared_ptr<const Task>& task);
    [[nodiscard]] std::size_t size() const { return members_.size(); }
    /// Leaves the builder empty. Returns null if the members' ranges are so scattered that a bundle would gain nothing.
    std::shared_ptr<Bundle> finish();

private:
    /// Bytes that each member names wholly or not at all. A level here is the least that may follow.
    struct Piece {
        std::uintptr_t end = 0;
        BufferState* buffer = nullptr;
        bool reads = false; ///< The value from before the bundle.
        bool writes = false;
        bool is_tied_to_next = false;
        std::uint32_t after_writer = 0;
        std::uint32_t after_readers = 0;
        // The places of the members that the next may have to follow.
        std::optional<std::uint32_t> writer = {};
        std::vector<std::uint32_t> readers = {};
    };
    using Pieces = std::map<std::uintptr_t, Piece>;

    [[nodiscard]] bool suits(const Task& task) const;
    [[nodiscard]] bool is_full() const;
    [[nodiscard]] bool is_ordering_costly() const;
    /// The places of the members that the next one follows.
    std::vector<std::uint32_t> link(const Task& task);
    void drop_edges();
    void cut_at(std::uintptr_t address);
    void cover(const Access& access);
    template <class Visit>
    void for_each_piece(const Task& task, Visit visit);

    std::vector<Bundle::Member> members_;
    std::vector<std::shared_ptr<const Task>> kernel_tasks_;
    Pieces pieces_;
    std::uint64_t lent_bytes_ = 0;
    std::optional<HostPlan> host_plan_;
    bool has_edges_ = true;
    std::size_t effort_ = 0; ///< How many pieces the members have visited, and how many readers cuts have copied.
};

} // namespace ceria::detail
