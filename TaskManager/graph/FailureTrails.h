#pragma once

#include "graph/Failure.h"
#include "graph/Region.h"
#include "graph/Trail.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace ceria::detail {

class SegmentMap;

/// Tells which failed tasks an ended task is ordered after. A program that sees a task end knows that those have ended
/// too, and may free their arrays.
///
/// The graph cannot tell, since it has no edge from a task that ended before the next was spawned. So each ending task
/// leaves its trail on its bytes, for the next task on them to pick up. Tasks end in an order that respects their
/// edges, which makes this exact. It is empty, and costs nothing, once the program has been shown every failure.
class FailureTrails {
public:
    FailureTrails();
    ~FailureTrails();

    [[nodiscard]] bool is_empty() const { return links_.empty(); }
    /// Whether it still stands for anything.
    [[nodiscard]] bool is_live(Trail trail) const { return links_.contains(trail); }

    /// The trail of `before` and one more failure.
    Trail extend(Trail before, const std::shared_ptr<Failure>& failure);
    Trail join(Trail a, Trail b);

    /// What the ended tasks that conflict with this use of the bytes have left there.
    Trail pick_up(const SegmentMap& memory, const Region& region, bool writes);
    /// `trail` must include what `pick_up` gave.
    void leave(const SegmentMap& memory, const Region& region, bool writes, Trail trail);
    /// Call it before the memory of a Buffer or of a task's children is dropped.
    void forget(const SegmentMap& memory);

    /// Returns a trail's failures, and takes them out of every trail.
    FailureLog::Failures take(Trail trail);

private:
    struct Link {
        std::weak_ptr<Failure> failure;
        Trail first = Trail::none;
        Trail second = Trail::none;
    };
    struct Bytes;

    Trail add(Link link);
    void prune_if_grown();

    std::map<Trail, Link> links_; ///< Each refers only to earlier ones.
    std::map<const SegmentMap*, std::unique_ptr<Bytes>> bytes_;
    std::uint64_t last_ = 0;
    std::size_t steps_to_pruning_ = 0;
};

/// The trails of the ended tasks that a later wait will cover.
class TrailSet {
public:
    [[nodiscard]] bool is_empty() const { return epochs_.empty(); }
    void add(const FailureTrails& trails, Trail trail, std::uint64_t epoch);
    /// Removes those of the tasks up to an epoch, and returns them as one.
    Trail take(FailureTrails& trails, std::uint64_t last_epoch = UINT64_MAX);

private:
    std::map<Trail, std::uint64_t> epochs_; ///< The earliest in which a task with that trail was spawned.
    std::size_t prune_at_ = 0;
};

} // namespace ceria::detail
