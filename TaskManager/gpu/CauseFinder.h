#pragma once

#include "gpu/ListCauses.h"
#include "gpu/Owners.h"
#include "gpu/TaskList.h"
#include "support/Interval.h"
#include "trace/Batch.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace ceria::detail {

/// For a trace, puts one device's copies, fills and folds down to the tasks and arguments that caused them.
class CauseFinder {
public:
    /// A by-value parameter that got bytes which this device had downloaded.
    struct Value {
        trace::Batch::Owner owner;
        std::string_view parameter;
        Clock::time_point downloaded;
    };
    /// What it knows of one list in flight.
    struct Findings {
        trace::ListCauses causes;
        /// Who caused each row of Ceria's own launches. Planning changes the rows and edges that tell.
        std::vector<std::pair<CommandIndex, trace::Batch::Owner>> own_rows;
        std::multimap<CommandIndex, trace::Batch::Owner> served; ///< The same, by the launches that planning has left.
        trace::Batch::Owner replay; ///< Its first. The places of a replay's ranges are not in the list.
        std::vector<Value> values;
    };

    /// Call it before the list is planned.
    void begin(const TaskList& list, Findings& found);
    /// The list's downloads are in host memory.
    void note_downloads(const TaskList& list);
    /// For each step of each of its commands, once they have ended. It passes over the tasks' own launches.
    void add(const CommandGraph& graph, CommandIndex index, std::size_t step, Interval time, Findings& found);
    /// Moves the list's causes to the batch, and returns how many they are.
    std::size_t finish(const TaskList& list, Clock::time_point loaded, Findings& found, trace::Batch& batch);

private:
    struct Downloaded {
        std::uintptr_t end;
        Clock::time_point time;
    };

    void claim_ranges(const TaskList& list, Findings& found);
    void claim_ranges(const Task& task, const Command& command, std::uint32_t row, Findings& found);
    void note_value(const Task& task, std::size_t index, std::string_view parameter, Findings& found);
    static void trace_own_launches(const TaskList& list, Findings& found);
    void share_out(const trace::Owners& owners, DeviceAddress begin, std::uint64_t bytes, const Findings& found);
    [[nodiscard]] trace::Batch::Owner owner_of(const command::Move::Run& move, const Findings& found) const;

    trace::Owners tiles_;                             ///< The packed tiles that earlier lists wrote.
    std::map<std::uintptr_t, Downloaded> downloaded_; ///< Recent small downloads, by their first byte on the host.
    std::vector<trace::ListCauses::Share> shares_;    ///< Of one step.
};

} // namespace ceria::detail
