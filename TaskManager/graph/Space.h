#pragma once

#include "graph/Ledger.h"
#include "graph/SegmentMap.h"
#include "graph/WriteLog.h"

#include <list>
#include <memory>

namespace ceria::detail {

/// What the graph keeps for a Buffer. Its segments cover it for as long as it lives, so its copies and marks outlast
/// its tasks.
struct Space {
    /// The ranges that unfinished tasks have on its segments.
    struct Users {
        std::uint32_t all = 0;
        std::uint32_t listed = 0;    ///< Those whose tasks are in devices' lists, where others may follow them.
        Places devices = 0;          ///< That have listed any since there were none.
        std::uint64_t last_list = 0; ///< The number of the latest such list.
    };

    /// What holds for all its segments since it was opened, which spares each range a search.
    struct Survey {
        std::size_t checks = 0; ///< Of single ranges so far.
        bool suits_reads = false;
        bool suits_writes = false;
        bool has_unshown = false; ///< Some segment would not show a write in the home.
    };

    Space(Pool<Segment>& pool, CopyCounter& copies, const Region& bytes, Tenure tenure)
        : ledger(bytes.begin), tenure(tenure), memory(pool, copies), bytes(bytes) {}

    /// Null unless it is open to express tasks. Its segments then lack what is in `writes`.
    Copy* home = nullptr;
    std::uint64_t openings = 0;
    std::uint64_t last_express = 0; ///< The serial of the last express task to name it.
    std::uint64_t last_write = 0;   ///< The same for one that did not only read.
    std::uint64_t last_held = 0;    ///< The same for a task that waits, unlinked, to be one.
    std::size_t looks = 0;          ///< At long rows of rivals, since its ledger was last tidied.
    Ledger ledger;
    WriteLog writes;
    Survey survey;

    Copy* anchor = nullptr; ///< The program's own device memory, if it has adopted that. See `Lender`.
    Tenure tenure;
    Users users;
    SegmentMap memory;
    Region bytes;
    std::list<Space>::iterator self;
};

} // namespace ceria::detail
