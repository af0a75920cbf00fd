#pragma once

#include "graph/RegionIndex.h"
#include "schedule/CommandWriter.h"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ceria::detail {

/// The moves of a device's open list by their host addresses, so that a user of a large copy need not follow the moves
/// to the rest of it. Where very many interleave, as columns do, searching would cost too much, and it gives up.
class MoveLog {
public:
    explicit MoveLog(CommandWriter& commands) : commands_(commands) {}

    void add(const Region& region, CommandIndex command);
    /// Has the step follow the moves of those bytes. Returns false if it has given up on this list.
    bool follow(const Region& region);

private:
    struct Moved {
        Region region;
        CommandIndex command; ///< It comes after any other that has moved just these bytes.
    };

    /// Visits those whose first and last bytes overlap the region's, unless it gives up. Returns whether it has not.
    template <class Visit>
    bool for_each_near(const Region& region, Visit visit);

    CommandWriter& commands_;
    std::uint64_t list_ = 0;
    bool has_given_up_ = false;
    std::vector<Moved> moves_;
    RegionIndex<std::size_t> index_;
};

} // namespace ceria::detail
