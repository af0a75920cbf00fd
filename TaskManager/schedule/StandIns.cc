#include "schedule/StandIns.h"

#include <algorithm>

namespace ceria::detail {

namespace {

/// Packing a larger tile for each task takes longer than a command of the driver's takes to give it a lasting copy.
constexpr std::size_t largest_repacked_tile = MiB;

/// Whether a Buffer's tile is better packed from the home than given a packed copy that lasts. That would cost a move
/// for each of its segments, and again whenever a task has written them in the home.
bool gains_by_packing(const Access& tile, const Copy* home, std::uint64_t spare) {
    if (tile.first == nullptr) return tile.bytes <= largest_repacked_tile;
    if (home == nullptr && tile.space->bytes.width > spare) return false;
    if (tile.first->region() != tile.region()) return true;
    const auto& holders = tile.first->residence.holders;
    const bool has_own_copy = std::ranges::any_of(holders, &Copy::has_gaps) && std::ranges::count(holders, home) == 0;
    return home != nullptr && !has_own_copy && tile.bytes <= largest_repacked_tile;
}

} // namespace

void StandIns::choose(const Task& task, const Binding& binding, const Directory& directory, std::uint16_t device,
                      const Budget* budget) {
    carriers_.clear();
    are_vital_ = false;
    // Otherwise the driver copies them: for the one launch in place, and else to a copy of their own.
    const bool may_choose = binding.kernel->native == nullptr && !task.has_timeout();
    if (task.has_shadows() || (budget == nullptr && !may_choose)) return;
    // An express task's Buffers have their homes already.
    const bool has_room =
        budget == nullptr || (task.node.is_express && is_small_beside(budget->usable(), task, binding));
    std::uint64_t bytes = has_room ? 0 : device_bytes_of(task, binding);
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        if (!range.owns_copy || !access.may_have_stand_in()) continue;
        if (budget == nullptr || access.needs_stand_in()) {
            are_vital_ = budget != nullptr;
            carriers_.push_back(range.carrier);
        } else if (has_room) {
            if (access.bytes <= largest_repacked_tile) carriers_.push_back(range.carrier);
        } else if (may_choose && access.space != nullptr) {
            const std::uint64_t spare = std::min(budget->spare(directory.arenas(device)), budget->largest_range());
            const std::uint64_t with_it = bytes + round_up(access.region().hull().width, binding.alignment);
            if (with_it > budget->usable() / 2 ||
                !gains_by_packing(access, directory.home_of(access.space->memory, device), spare))
                continue;
            bytes = with_it;
            carriers_.push_back(range.carrier);
        }
    }
}

} // namespace ceria::detail
