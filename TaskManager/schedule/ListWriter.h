#pragma once

#include "gpu/TaskList.h"
#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"
#include "schedule/CopyWriter.h"
#include "schedule/FoldWriter.h"
#include "schedule/RoutineWriter.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace ceria::detail {

/// How a task is to join a list.
struct Listing {
    const Binding& binding;
    /// The kernel for each of its reductions. With none, its private copies go to the host, which has room for them.
    std::span<Kernel* const> folds = {};
    std::uint32_t timed_from = TaskList::untimed;
};

/// Fills a device's open list: it places each task's ranges, and adds the copies that the task needs and owes.
class ListWriter {
public:
    ListWriter(Graph& graph, Directory& directory, std::uint16_t device)
        : graph_(graph), directory_(directory), device_(device), copies_(directory, device) {}

    /// Goes on in a new, empty list that has its number.
    void start(TaskList& list);

    /// From now on tasks get host addresses, and nothing is copied.
    void work_in_place() { in_place_ = true; }
    /// Keeps lists short enough that several fit in that much memory.
    void fit_to(std::uint64_t budget);

    /// Keeps lists of native functions short, given what their tasks have taken of late.
    void fit_to_natives(float seconds_each);

    /// Adds a task whose inputs are in host memory or on this device, and sets its position. Returns false if device
    /// memory is full, and throws as `write_values` does, in both cases having changed nothing.
    bool add(Task& task, const Listing& listing);

    /// The same for a bundle.
    bool add(Task& task, RoutineWriter& routines);
    /// Gives the device those segments of the demand that `is_wanted`, with no task. Returns as `add` does.
    bool stock(const Demand& demand, const std::function<bool(const Segment&)>& is_wanted);

    /// Adds a download of a segment that is stale on the host and was written here.
    void fetch(Segment& segment) { copies_.fetch(segment); }

    /// Call it before each `add` or `stock`, and not earlier: the next task may be due to write what the stage would
    /// otherwise download.
    void close_full_stage();
    /// Completes the list's last stage. `newest` is a task that has only just been spawned, or null.
    void finish(const Task* newest = nullptr);

    [[nodiscard]] bool is_empty() const { return list_->entries.empty() && list_->pins.empty(); }
    /// `slack` multiplies the limit on its bytes.
    [[nodiscard]] bool is_full(std::uint64_t slack = 1) const;
    [[nodiscard]] std::uint64_t full_list_bytes() const { return full_list_bytes_; }
    /// Whether a task of this priority would hold back the ends of more urgent ones.
    [[nodiscard]] bool is_above(int priority) const {
        return !list_->tasks.empty() && last_urgency_ > std::clamp(priority, -1, 1);
    }
    /// Whether the last task was a native function with a priority. Such tasks get a list each.
    [[nodiscard]] bool keeps_to_priorities() const { return keeps_to_priorities_; }
    /// Why the last `add` or `stock` returned false.
    [[nodiscard]] const Shortage& shortage() const { return copies_.shortage(); }

private:
    bool place_fresh(const Task& task, const Binding& binding);
    bool place_ranges(const Task& task, const Listing& listing);
    bool place_hulls(const Task& task, const RoutineWriter& routines);
    void take_position(Task& task, std::size_t demands) const;
    void use_fresh(const Task& task, const Binding& binding);
    void use_copies(const Task& task, const Listing& listing);
    void use_host_memory(const Task& task);
    void supply(const Task& task, const Access& access, Copy& copy, std::uint64_t position);
    void note_upload(const Task& task, const Access& access, const Segment& segment, std::uint64_t bytes);
    void write(const Task& task, const Access& access, Copy& copy);
    void write(const Task& task, Segment& segment, Copy& copy);
    void add_launch(const Task& task, const Listing& listing);
    void add_entry(const Task& task, const Binding& binding, bool is_direct);
    void add_folds(Task& task, const Listing& listing);
    void add_owed_downloads(const Task* newest);
    void close_stage();
    [[nodiscard]] DeviceAddress address_of(const Task& task, const Binding::Range& range) const;
    [[nodiscard]] Operand operand_of(const Task& task, const Binding& binding, const Binding::Range& range) const;
    void count(std::uint64_t bytes) {
        stage_bytes_ += bytes;
        list_bytes_ += bytes;
    }

    [[nodiscard]] std::uint64_t stage_start() const { return stage_ << level_bits; }

    Graph& graph_;
    Directory& directory_;
    std::uint16_t device_;
    bool in_place_ = false;
    CopyWriter copies_;
    FoldWriter folds_;
    TaskList* list_ = nullptr;
    std::size_t staged_tasks_ = 0;
    std::size_t bundled_tasks_ = 0; ///< The members of the list's bundles.
    int last_urgency_ = 0;
    bool keeps_to_priorities_ = false;
    // Of the last entry that has tasks. The binding's address stands for its Binder.
    const Binding* last_binding_ = nullptr;
    std::uint64_t last_version_ = 0;
    std::uint64_t stage_ = 1;
    std::uint64_t stage_bytes_ = 0;
    std::uint64_t list_bytes_ = 0;
    std::uint64_t expected_downloads_ = 0; ///< Among the open stage's bytes. Later tasks may take the debt over.
    std::size_t full_native_tasks_ = 1;
    std::uint64_t full_list_bytes_ = UINT32_MAX;

    // Of the task being added.
    std::vector<Demand> demands_; ///< Its ranges that own a copy, then the targets of its folds.
    std::vector<Copy*> placed_;   ///< By carrier.
    std::vector<Copy*> targets_;
    std::vector<std::byte> row_;
};

} // namespace ceria::detail
