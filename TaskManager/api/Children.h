#pragma once

#include "cpu/Execution.h"
#include "graph/Task.h"
#include "support/SpinLock.h"
#include "support/Throttle.h"

#include <ceria/Stats.h>

#include <atomic>
#include <cstdint>
#include <vector>

namespace ceria::detail {

class Core;
class Runtime;

/// Takes plain CPU children from their spawn to their end on the workers alone.
///
/// Such a **kept** child knows nothing of failures, marks or devices. When it meets one of those, or a task of Core's
/// needs it, it is **handed over**: Core admits it late, after its ancestors, and from then on it is as any other task.
class Children {
public:
    Children(Runtime& runtime, std::size_t workers) : runtime_(runtime), counts_(workers) {}

    /// Spawns a prepared child as a kept one. Returns false if Core must have it.
    bool try_keep(Task& child, const Frame& frame);
    /// Hands over all that Core must know before it admits this task.
    void make_way_for(const Task& task);
    /// Hands over a parent, and the order of its children's ranges.
    void hand_over_ranges(Task& parent);
    /// Does nothing if the task is Core's. One that a worker is ending has ended when this returns.
    void hand_over(Task& task);

    /// Runs a child from a deque, and ends it unless it has unfinished children.
    void run(Task& child, std::int32_t worker);

    /// Holds back a parent that is far ahead of its children. Call it after each spawn of one.
    void pace(Frame& frame) {
        if (++frame.spawned % Throttle::interval == 0) wait_if_ahead(frame);
    }

    [[nodiscard]] std::uint64_t ended() const;
    void add_to(Stats& stats) const;

private:
    /// Only its worker writes them.
    struct alignas(cache_line) Counts {
        std::atomic<std::uint64_t> run{0};
        std::atomic<std::uint64_t> ended{0};
    };

    void count_as_spawned(Task& child);
    bool try_list(Task& child, std::int32_t worker);
    void unlist(Task& child, std::int32_t worker);
    Task* end_upwards(Task& child, std::int32_t worker);
    bool try_end(Task& task, std::int32_t worker);
    void hand_over(Core& core, Task& task);
    void hand_over_listed(Core& core, Task& parent);
    void admit(Core& core, Task& child);
    void wait_if_ahead(Frame& frame);

    Runtime& runtime_;
    std::vector<Counts> counts_;
    std::atomic<std::size_t> paused_{0}; ///< CPU workers in `wait_if_ahead`.
};

} // namespace ceria::detail
