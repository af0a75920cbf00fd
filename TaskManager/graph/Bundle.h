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
    /// A member's place, or a fold's plus `first_fold`.
    using StepId = std::uint32_t;
    static constexpr StepId first_fold = 1U << 31U;

    struct Step {
        std::uint32_t level = 0;          ///< Steps of one level are independent.
        std::vector<StepId> earlier = {}; ///< Those that it follows, if the bundle `has_edges`.
    };
    struct Member : Step {
        const Task* task = nullptr;
    };
    /// Of the private copies of members that reduce to one range with nothing in between.
    struct Fold : Step {
        struct Copy {
            std::uint32_t member;
            const Access* access;
        };

        const KernelEntry* kernel = nullptr;
        std::vector<Copy> copies = {}; ///< In spawn order.

        [[nodiscard]] const Access& target() const { return *copies.front().access; }
    };

    /// Bytes that need one copy on a device, since members' ranges run across its parts.
    struct Area {
        Region region;
        std::size_t first_part;
        std::size_t end_part;
    };

    std::vector<Member> members; ///< In spawn order.
    std::vector<Fold> folds;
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

/// Whether a prepared task is nothing but a launch and its folds, or one call of a CPU function, on ranges.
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
        // The steps that the next may have to follow.
        std::optional<Bundle::StepId> writer = {};
        std::vector<Bundle::StepId> readers = {};
    };
    using Pieces = std::map<std::uintptr_t, Piece>;

    [[nodiscard]] bool suits(const Task& task) const;
    [[nodiscard]] bool is_full() const;
    [[nodiscard]] bool is_ordering_costly() const;
    void drop_edges();
    /// Orders a step after the users of its pieces, and makes it one of them. `for_each_use` visits each piece, and
    /// says whether the step writes it.
    template <class ForEachUse>
    void link(Bundle::Step& step, Bundle::StepId id, ForEachUse for_each_use);
    void close_folds_before(const Task& task);
    void close_fold(std::uint32_t fold);
    void join_folds(const Task& task, std::uint32_t level);
    void cut_at(std::uintptr_t address);
    void cover(const Access& access);
    template <class Visit>
    void for_each_piece(const Access& access, Visit visit);

    std::vector<Bundle::Member> members_;
    std::vector<Bundle::Fold> folds_;
    std::map<std::uintptr_t, std::uint32_t> open_folds_; ///< Those that may take more copies, by their first byte.
    std::size_t private_bytes_ = 0;
    std::vector<std::shared_ptr<const Task>> kernel_tasks_;
    Pieces pieces_;
    std::uint64_t lent_bytes_ = 0;
    std::optional<HostPlan> host_plan_;
    bool has_edges_ = true;
    std::size_t effort_ = 0; ///< How many pieces the members have visited, and how many readers cuts have copied.
};

} // namespace ceria::detail
