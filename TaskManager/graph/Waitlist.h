#pragma once

#include "graph/RegionIndex.h"
#include "graph/Segment.h"

#include <cstddef>
#include <deque>
#include <list>
#include <map>

namespace ceria::detail {

struct Scope;

/// A scope with more entries than this is crowded. They take some tens of megabytes.
inline constexpr std::size_t most_entries = std::size_t{1} << 20U;

/// What the Waitlist keeps for one scope. An entry is an edge, or a task's use of a segment.
struct Crowd {
    std::size_t entries = 0;       ///< Of the scope's linked tasks.
    std::size_t extra_entries = 0; ///< Those among them of the tasks that `is_extra`.
    RegionIndex<Task*> reads;      ///< The arguments of the tasks that are put off, numbered by serial.
    RegionIndex<Task*> writes;
    std::list<Task*> ready; ///< Put off only until `extra_entries` falls.
};

/// Bounds the graph's memory, by putting off the linking of tasks.
///
/// Many tasks on slices and many on the whole array need an edge for every pair. So while a scope is crowded with
/// entries, a task that would add many waits unlinked for one of its predecessors, and is then looked at again. Tasks
/// that must follow it wait for it to be linked. A task with no predecessor left is linked as an extra. Extras have a
/// bound of their own, and all of them can run at once, so no task waits for the inputs of unrelated work.
class Waitlist {
public:
    [[nodiscard]] bool is_empty() const { return size_ == 0; }

    /// If not, it lets every task of the scope through.
    [[nodiscard]] bool may_hold_back(const Crowd& crowd) const { return size_ != 0 || crowd.entries > most_entries; }
    /// Returns false if the task is put off, or stays so. Otherwise the caller must link it now.
    bool lets_through(Task& task, Scope& scope);
    /// Notes that a task has ended, so that those which wait for it are looked at again.
    void wake_behind(const Task& task);
    /// A task to ask `lets_through` about again, or null. Call it after a task of the scope has ended.
    Task* next_woken(Scope& scope);

    /// Whether a task of the scope that is put off names any of the bytes.
    [[nodiscard]] static bool names(const Scope& scope, const Region& bytes);

private:
    /// Finds the task something to wait for, if it must wait, and returns whether it must.
    bool holds_back(Task& task, Scope& scope);
    const Task* pick_predecessor(const Task& task, Scope& scope);

    std::size_t size_ = 0;
    std::multimap<const Task*, Task*> waiters_; ///< By the task whose linking or end they wait for.
    std::deque<Task*> woken_;
    const Task* last_picked_ = nullptr; ///< Some task waits for it, or it is null.
};

} // namespace ceria::detail
