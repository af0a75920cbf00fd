#pragma once

#include "graph/Task.h"
#include "support/IndexTable.h"

#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// Whether a prepared task may change places with its neighbours of that kind, as far as its ranges allow.
inline bool may_change_places(const Task& task) {
    if (!task.commutes || task.has_waits || task.parent != nullptr) return false;
    return !task.has_settings ||
           (task.inspection() == nullptr && task.extras->tags.empty() && task.extras->awaited_tags.empty());
}

/// Puts a row of tasks that `may_change_places` in an order with short chains. Each takes the lowest level that its
/// other ranges allow and that no task on its commuting ones has. From then on they count as `inout`.
class CommuteOrder {
public:
    enum class Claim : std::uint8_t { read, commute, write };

    /// It reads the task only now, while that is in the cache.
    void add(const Task& task);
    /// Their places in the row, in that order. It then starts a new row.
    std::vector<std::uint32_t> take();

private:
    using Range = std::pair<std::uintptr_t, std::uintptr_t>;
    struct Use {
        std::uint32_t range;
        Claim claim;
    };

    [[nodiscard]] std::vector<std::uint32_t> resources() const;

    std::vector<Range> ranges_; ///< Each once. Most come again and again.
    IndexTable by_bytes_;
    std::vector<Use> uses_;
    std::vector<std::uint32_t> ends_; ///< Of each task's uses.
};

} // namespace ceria::detail
