#pragma once

#include "graph/Task.h"

#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// Whether a prepared task may change places with its neighbours of that kind, as far as its ranges allow.
inline bool may_change_places(const Task& task) {
    if (!task.commutes || task.has_waits || task.parent != nullptr) return false;
    return !task.has_extras ||
           (task.inspection() == nullptr && task.extras->tags.empty() && task.extras->awaited_tags.empty());
}

/// The places of tasks that `may_change_places`, in an order with short chains. Each takes the lowest level that its
/// other ranges allow and that no task on its commuting ones has. From then on they count as `inout`.
std::vector<std::uint32_t> commuted_order(std::span<const Task* const> tasks);

} // namespace ceria::detail
