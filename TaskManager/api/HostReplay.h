#pragma once

#include "graph/HostPlan.h"
#include "graph/Task.h"

#include <cstdint>
#include <vector>

namespace ceria::detail {

/// One run of a bundle of CPU tasks, as kept children of the bundle's task. A member gets a `Task` only once it is
/// ready.
///
/// One that is handed over to Core releases no successors. When the others have ended, Core runs the bundle's function
/// again. That spawns the members which are left in the ordinary way, so that they meet any marks.
class HostReplay {
public:
    /// Starts the members that have no predecessors. Call it in the bundle's function, on that CPU worker.
    HostReplay(Task& bundle, std::int32_t worker);

    /// Whether the member has yet to be spawned. Ask only once no kept member is left.
    [[nodiscard]] bool is_left(std::size_t place) const { return blocks_[place] != 0; }

    /// Starts the successors that a member's end makes ready, except for the first. That is returned, for the caller to
    /// run or queue, and takes over the member's hold on the bundle.
    Task* release_successors(std::uint32_t place, std::int32_t worker);

private:
    Task& make_member(std::uint32_t place, std::int32_t worker);
    void start(std::uint32_t place, std::int32_t worker);

    Task& bundle_;
    Runtime& runtime_;
    const HostPlan& plan_;
    std::uint64_t serial_;
    std::vector<std::uint32_t> blocks_; ///< Each member's unfinished predecessors. Workers change them atomically.
};

} // namespace ceria::detail
