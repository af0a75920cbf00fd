#pragma once

#include "gpu/TaskList.h"
#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"
#include "schedule/CommandWriter.h"
#include "schedule/CopyFinder.h"
#include "schedule/CopyWriter.h"
#include "schedule/FoldWriter.h"
#include "schedule/LateEnds.h"
#include "schedule/LaunchWriter.h"
#include "schedule/RangeWriter.h"
#include "schedule/ReplayWriter.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace ceria::detail {

/// Fills a device's open list: it adds each task and the downloads that it owes, and says when the list is full.
class ListWriter {
public:
    ListWriter(Graph& graph, Directory& directory, LateEnds& late_ends, std::uint16_t device)
        : graph_(graph), directory_(directory), late_ends_(late_ends), device_(device) {}

    /// Goes on in a new, empty list that has its number.
    void start(TaskList& list);

    /// From now on tasks get host addresses, and nothing is copied.
    void work_in_place();
    /// Keeps lists short enough that several fit in the budget. Call it before the first task is added.
    void fit_to(const Budget& budget);
    /// From now on an upload may be of bytes that were evicted.
    void note_eviction() { ranges_.note_eviction(); }
    /// Keeps lists of native functions short, given what their tasks have taken of late.
    void fit_to_natives(float seconds_each);

    /// Adds a task whose inputs are in host memory or on this device, and sets its commands. Returns false if device
    /// memory is full, and throws as `write_values` or `make_scratch` do, in both cases having changed nothing.
    bool add(Task& task, const Listing& listing);
    /// The same for a straggler's task, which then brings its outputs home by itself. The list gets only its copies.
    bool add(Straggler& straggler, const Listing& listing);
    /// The same for a bundle.
    bool add(Task& task, ReplayWriter& replays);
    /// Adds a copy with a count, from a copy on this device to host memory.
    void add(Task& task, Copy& source, const Prefix& prefix);
    /// Gives the device those segments of the demand that `is_wanted`, with no task. Returns as `add` does.
    bool stock(const Demand& demand, const std::function<bool(const Segment&)>& is_wanted) {
        return ranges_.stock(demand, is_wanted);
    }

    /// Adds a download of a segment that is stale on the host and was written here.
    void fetch(Segment& segment) { copies_.fetch(segment); }

    /// Call it before each `add` or `stock`, and not earlier: the next task may be due to write what the stage would
    /// otherwise download.
    void close_full_stage();
    /// Completes the list. `newest` is a task that has only just been spawned, or null.
    void finish(const Task* newest = nullptr);

    [[nodiscard]] bool is_empty() const {
        return list_->members.empty() && list_->pins.empty() && list_->stragglers.empty();
    }
    /// `slack` multiplies the limit on its bytes.
    [[nodiscard]] bool is_full(std::uint64_t slack = 1) const {
        return bytes_.list + bytes_.scratch >= slack * full_list_bytes_ || tasks_ >= most_tasks_;
    }
    /// Makes a list that has tasks full.
    void take_no_more() { most_tasks_ = 0; }
    /// Lets the list take many more kernels than others do.
    void lengthen() { most_tasks_ = most_kernels_ = longest_list_tasks; }
    /// With the members of its bundles.
    [[nodiscard]] std::size_t tasks() const { return tasks_; }
    [[nodiscard]] bool has_only_kernels() const {
        return tasks_ != 0 && bytes_.list == 0 && list_->waiters.empty() && !list_->has_natives;
    }
    [[nodiscard]] std::uint32_t depth() const { return commands_.depth(); }
    [[nodiscard]] std::uint32_t depth_after(std::span<const CommandNumber> after) const {
        return commands_.depth_after(after);
    }
    /// Whether tasks have joined it far below its top level, as do those of a wavefront that is spawned row by row.
    /// Each list of such a **front** is nearly as deep as all of it, so it gains by few and long lists.
    [[nodiscard]] bool is_front() const { return is_front_; }
    [[nodiscard]] std::uint64_t full_list_bytes() const { return full_list_bytes_; }
    /// Whether a task of this priority would hold back the ends of more urgent ones.
    [[nodiscard]] bool is_above(int priority) const {
        return last_urgency_ > std::clamp(priority, -1, 1) && tasks_ != 0;
    }
    /// Whether the last task was a native function with a priority. Such tasks get a list each.
    [[nodiscard]] bool keeps_to_priorities() const { return keeps_to_priorities_; }
    /// Why the last `add` or `stock` returned false.
    [[nodiscard]] const Shortage& shortage() const { return finder_.shortage(); }

private:
    static constexpr std::size_t longest_list_tasks = 16 * full_list_tasks;

    void enlist(Task& task, CommandIndex command, std::size_t tasks);
    void add_owed_downloads(const Task* newest);

    Graph& graph_;
    Directory& directory_;
    LateEnds& late_ends_;
    std::uint16_t device_;
    bool in_place_ = false;
    CommandWriter commands_;
    CopyFinder finder_{directory_, commands_, device_};
    CopyWriter copies_{directory_, commands_, finder_, device_};
    LaunchWriter launches_{commands_};
    FoldWriter folds_{commands_};
    ListBytes bytes_;
    RangeWriter ranges_{graph_, directory_, late_ends_, device_, commands_, finder_, copies_, folds_, bytes_};

    TaskList* list_ = nullptr;
    std::size_t tasks_ = 0; ///< With the members of its bundles.
    std::size_t most_tasks_ = 1;
    std::size_t most_kernels_ = full_list_tasks;
    bool is_front_ = false;
    std::size_t staged_members_ = 0;
    int last_urgency_ = 0;
    bool keeps_to_priorities_ = false;
    std::size_t full_native_tasks_ = 1;
    std::uint64_t full_list_bytes_ = UINT32_MAX;
};

} // namespace ceria::detail
