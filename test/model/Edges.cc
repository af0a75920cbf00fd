#include "Edges.h"

#include "Commuting.h"

#include <algorithm>

namespace ceria::model {

namespace {

/// Whether the library may have run them in the other order than the one in which they were taken.
bool may_swap(const Ending& earlier, const Ending& later) {
    return later.row != 0 && earlier.row == later.row && !keep_order(*earlier.task, *later.task);
}

bool conflicts(const World& world, Id earlier, const Region& region, bool writes) {
    return earlier > world.stores[region.store].renewed_at &&
           world.endings[earlier].task->conflicts_with(region, writes);
}

} // namespace

bool follows(const World& world, Id later, Id earlier, bool counts_reductions) {
    const Ending& first = world.endings[earlier];
    const Ending& second = world.endings[later];
    if (first.place >= second.place || may_swap(first, second)) return false;
    const std::vector<Id> awaited = world.tasks_of(second.task->awaited.value_or(0));
    const auto has_edge = [&](const Use& use) {
        return (counts_reductions || !use.reduces) && conflicts(world, earlier, use.region, use.writes);
    };
    return std::ranges::find(awaited, earlier) != awaited.end() || std::ranges::any_of(second.task->uses(), has_edge);
}

std::set<Id> trail_before(const World& world, const std::vector<Id>& spawned, const Region& region, bool writes,
                          const Ending* user) {
    std::set<Id> trail;
    for (const Id id : spawned) {
        const Ending& ending = world.endings[id];
        if (!ending.trail.empty() && conflicts(world, id, region, writes) &&
            (user == nullptr || !may_swap(ending, *user)))
            trail.insert(ending.trail.begin(), ending.trail.end());
    }
    return trail;
}

} // namespace ceria::model
