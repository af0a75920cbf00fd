#pragma once

#include "cpu/Execution.h"
#include "graph/HostPlan.h"

#include <cstdint>
#include <vector>

namespace ceria::detail {

class Runtime;

/// One run of a bundle of CPU tasks, as kept children of the bundle's task. A member gets a `Task` only once it is
/// ready.
///
/// One that is handed over to Core releases no successors. So when the others have ended, those that are left can be
/// spawned in the ordinary way, and meet its marks.
class HostReplay {
public:
    /// `frame` is that of the bundle's task.
    HostReplay(Runtime& runtime, const Frame& frame);

    /// Returns when no kept member is left.
    void run();
    /// After `run`, whether the member has yet to be spawned.
    [[nodiscard]] bool is_left(std::size_t place) const { return blocks_[place] != 0; }

    /// Starts the successors that a member's end makes ready, except for the first. That is returned, for the caller to
    /// run or queue, and takes over the member's hold on the bundle.
    Task* release_successors(std::uint32_t place, std::int32_t worker);

private:
    Task& make_member(std::uint32_t place, std::int32_t worker);
    void start(std::uint32_t place, std::int32_t worker);

    Runtime& runtime_;
    const Frame& frame_;
    const HostPlan& plan_;
    std::uint64_t serial_;
    std::vector<std::uint32_t> blocks_; ///< Each member's unfinished predecessors. Workers change them atomically.
};

} // namespace ceria::detail
