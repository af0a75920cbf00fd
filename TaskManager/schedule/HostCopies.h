#pragma once

#include "graph/Task.h"
#include "memory/Directory.h"

#include <cstddef>
#include <cstdint>

namespace ceria::detail {

/// The host memory that running tasks have of their own: the private copies of reductions, and the shadows of ranges
/// under `Config::check`. Part of Core.
class HostCopies {
public:
    explicit HostCopies(unsigned cpu_workers) : copies_while_folding_(2 * std::size_t{cpu_workers}) {}

    /// Makes so many private copies of each reduction. If there is no room, that becomes the task's error and this
    /// returns false.
    bool make(Task& task, std::size_t copies, bool is_for_device);
    /// Whether a CPU function's blocks would have too much in their copies if all were kept. It then starts only after
    /// the folds before it.
    [[nodiscard]] static bool must_fold_as_it_runs(const Task& task);
    /// For a task with reductions that is ending.
    void release(Task& task) { unfolded_bytes_ -= std::exchange(task.extras->folding.host_bytes, 0); }
    /// While so, a reduction waits for those before it to fold, and does not run ahead with another private copy.
    [[nodiscard]] bool are_too_many() const { return unfolded_bytes_ > 128 * MiB; }

private:
    std::size_t copies_while_folding_; ///< Two for each worker, so that none waits for a block that is a little slower.
    std::uint64_t unfolded_bytes_ = 0;
};

/// Notes that a starting task writes its outputs in host memory.
void give_outputs_to_host(Task& task, Directory& directory);

} // namespace ceria::detail
