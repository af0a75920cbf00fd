#pragma once

#include "gpu/Device.h"
#include "gpu/TaskList.h"
#include "graph/Graph.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"
#include "schedule/Dispatcher.h"
#include "schedule/ListWriter.h"

#include <ceria/Stats.h>

#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ceria::detail {

/// The answer to `Dispatcher::build`.
struct Build {
    std::uint16_t device = 0;
    std::uint32_t program_index = 0;
    DeviceLimits limits;
    const Program* program = nullptr; ///< Null if there is an error.
    std::exception_ptr error;
};

/// Core's side of one device: its programs, its lists in flight, and the tasks that wait for room in them.
class Lane {
public:
    struct Options {
        std::size_t slots = slot_count;
        std::uint64_t budget = 0; ///< 0 for most of the device's memory.
    };

    Lane(std::uint16_t device, std::string name, Options options, Directory& directory, Dispatcher& dispatcher);

    /// The binder of the task's kernel, or null if the task now waits for its build. Throws the build's error.
    Binder* binder_for(Task& task);
    /// Returns the tasks that waited for this build.
    std::vector<Task*> built(const Build& build);

    /// Whether a task may be added now. If not, it goes to `backlog`.
    [[nodiscard]] bool has_room() const {
        return !is_starved_ && !fault_ && (!writer_.is_full() || sent_.size() < most_lists_sent);
    }
    /// As `ListWriter::add`. After a false, there is no room until a list completes or `evict` has made some.
    bool add(Task& task, const Binding& binding);

    /// Makes sure that a segment written here is on its way home, and has `task` wait for that if it is given.
    void fetch(Segment& segment, Task* task);

    /// Sends the open list if a slot is free for it. So a lone task leaves at once, and a flood makes long lists.
    void flush();

    /// Whether only eviction can let the next task in.
    [[nodiscard]] bool must_evict() const { return is_starved_ && sent_.empty() && writer_.is_empty(); }
    /// Drops every copy on the device, or, if some are the only ones, first sends for them.
    void evict(Graph& graph);

    /// Takes in the answer to the oldest list. After a fault, bytes that only this device held are marked.
    TaskList& replied(Graph& graph);
    /// The error of a task in the list just answered, or null.
    std::exception_ptr outcome_of(const Task& task, const TaskList::Entry& entry);
    /// Reuses the list just answered, once its tasks have been dealt with.
    void retire();

    /// Roughly how many tasks are ahead of a new one.
    [[nodiscard]] std::size_t load() const;

    std::deque<Task*> backlog;
    WorkerStats stats;

private:
    struct ProgramState {
        bool is_requested = false;
        const Program* program = nullptr;
        std::exception_ptr error;
        std::vector<Task*> waiters;
    };

    void open_list();
    void send();
    void lose_memory(Graph& graph);
    [[nodiscard]] std::exception_ptr in_context(const Task& task, const std::exception_ptr& error) const;

    std::uint16_t device_;
    Options options_;
    Directory& directory_;
    Dispatcher& dispatcher_;
    std::optional<DeviceLimits> limits_;
    std::vector<ProgramState> programs_;
    std::vector<std::unique_ptr<Binder>> binders_;

    ListWriter writer_;
    std::unique_ptr<TaskList> open_;
    std::deque<std::unique_ptr<TaskList>> sent_;
    std::unique_ptr<TaskList> answered_;
    std::vector<std::unique_ptr<TaskList>> spare_;
    std::uint64_t next_number_ = 1;
    std::uint64_t era_ = 0;
    bool is_starved_ = false;
    std::exception_ptr fault_; ///< Set until every list of the era that faulted has come back.
};

} // namespace ceria::detail
