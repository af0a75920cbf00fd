#pragma once

#include "memory/Directory.h"
#include "schedule/ListWriter.h"
#include "schedule/Lookahead.h"
#include "support/RankedQueue.h"

#include <cstdint>
#include <vector>

namespace ceria::detail {

/// Makes room on a device by dropping the copies that the waiting tasks need last.
///
/// It does not wait for the device. A copy that lists still use, or that must be written back, leaves when they
/// complete. So it keeps some memory on its way out ahead of need, and the write-backs overlap the uploads.
class Evictor {
public:
    struct Outcome {
        std::uint64_t evicted = 0;
        bool has_freed = false;      ///< Some room is free now, and not only once a list completes.
        bool is_partial = false;     ///< It would have evicted more, but for the size of a list.
        bool has_only_loans = false; ///< All that takes room is held by the program's views.
    };

    Evictor(Directory& directory, ListWriter& writer, std::uint16_t device)
        : directory_(directory), writer_(writer), device_(device) {}

    /// Sees to it that at least `needed` bytes are leaving, or all that there are.
    /// Beyond those it writes back no more than a list should carry.
    Outcome evict(std::uint64_t needed, std::uint64_t budget, const RankedQueue<Task>& backlog, Lookahead& later);

private:
    std::uint64_t rank_copies(std::uint64_t wanted, const RankedQueue<Task>& backlog, Lookahead& later);
    void drop(Copy& copy);

    Directory& directory_;
    ListWriter& writer_;
    std::uint16_t device_;
    std::vector<Copy*> copies_;
    std::size_t soon_ = 0; ///< A copy whose next use is below this is needed before the room made ahead would be.
};

} // namespace ceria::detail
