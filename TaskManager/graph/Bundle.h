#pragma once

#include "graph/HostPlan.h"
#include "graph/Task.h"

#include <algorithm>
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

inline Mode mode_of_part(bool reads, bool writes) {
    return !writes ? Mode::in : reads ? Mode::inout : Mode::overwrite;
}

/// A run of bytes as an argument of a bundle's task. `buffer` is null for lent memory.
inline Argument part_of(const Region& run, Mode mode, BufferState* buffer) {
    return {pointer_to(run.begin), run.width, &type_of<std::byte>, mode, mode != Mode::in, false, buffer};
}

inline Region region_of_part(const Argument& part) {
    return part.grid.ld == 0 ? Region{address_of(part.data), part.count}
                             : Region::of_grid(address_of(part.data), part.grid, 1);
}

/// What is worked out for a `Bundle` when it is recorded.
struct BundlePlan {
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
        bool has_gaps = false; ///< Its parts are not runs that follow each other, and may leave bytes out.
    };

    struct Range {
        Region region;
        bool writes;
    };

    std::vector<Member> members; ///< In spawn order.
    std::vector<Fold> folds;
    /// Keeps the members if they are kernels. CPU tasks own the program's callables, which Core must not destroy, so
    /// the callable of the bundle's task keeps those until its epilogue.
    std::vector<std::shared_ptr<const Task>> kernel_tasks;
    std::string description;
    std::vector<Argument> parts; ///< Disjoint, in the order of their first bytes.
    std::vector<Area> areas;
    /// Only for a loop, which is skipped as one: its members' own ranges. The parts may hold more bytes, or write more.
    std::vector<Range> loop_ranges;
    std::vector<const Task*> one_of_each_command;
    const KernelEntry* packer = nullptr; ///< Null unless a member's range has a stand-in.
    bool is_chain = false;
    bool has_edges = false; ///< If they were too many, each level follows all of the one below.

    /// The index of a part before which all end at or below the address.
    [[nodiscard]] std::size_t first_part_near(std::uintptr_t address) const {
        const std::size_t area = area_at(address);
        if (area < areas.size() && areas[area].has_gaps) return areas[area].first_part;
        const auto is_before = [&](const Argument& part) { return region_of_part(part).end() <= address; };
        return std::partition_point(parts.begin(), parts.end(), is_before) - parts.begin();
    }

    /// The index of the part that has a byte of a member's range.
    [[nodiscard]] std::size_t part_at(std::uintptr_t address) const {
        std::size_t part = first_part_near(address);
        while (!region_of_part(parts[part]).contains(address)) ++part;
        return part;
    }

    /// The index of the area that has a member's range.
    [[nodiscard]] std::size_t area_at(std::uintptr_t address) const {
        const auto is_before = [&](const Area& area) { return area.region.end() <= address; };
        return std::partition_point(areas.begin(), areas.end(), is_before) - areas.begin();
    }
};

/// Recorded kernels, or CPU tasks, in a row, whose order is worked out once. A replay of them passes through Core as
/// one task, which names each byte that they do, in the way that they do together. It names a Buffer's tiles with their
/// gaps, and those of lent memory without.
///
/// Where they could not all simply run, as when an input is marked, that task goes to a host worker and spawns the
/// members as its children. Each then meets its own fate, and its parent only passes that on.
struct Bundle : BundlePlan {
    std::optional<HostPlan> host_plan; ///< If the members are CPU tasks.
    /// The same with fewer areas, or null. It serves only if its kernels need little alignment, which shows when they
    /// are bound.
    std::shared_ptr<Bundle> joined;
    std::atomic<bool> may_be_joined{false};

    /// It has met something that will not change, so later replays spawn the members themselves.
    std::atomic<bool> is_unsuited{false};
    std::map<std::uint16_t, std::shared_ptr<ReplayWriter>> writers; ///< Core's, by device.

    /// Whether the joined form has more bytes in the part with this one. The host gets whole parts, so that would cost
    /// downloads if it reads the byte.
    [[nodiscard]] bool joins_part_at(std::uintptr_t address) const {
        return joined && joined->parts[joined->part_at(address)].count != parts[part_at(address)].count;
    }
};

/// The one to spawn for a bundle: itself, or its joined form.
inline const std::shared_ptr<Bundle>& best_form_of(const std::shared_ptr<Bundle>& bundle) {
    return bundle->may_be_joined && !bundle->joined->is_unsuited ? bundle->joined : bundle;
}

/// How many of the program's tasks a device has run for a bundle's task that it has just answered for.
inline std::uint64_t members_run_for(const Task& task) {
    return task.bundle()->members.size() * (task.loop() != nullptr ? task.loop()->rounds_run() : 1);
}

} // namespace ceria::detail
