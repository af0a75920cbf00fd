#pragma once

// The state of the serial interpreter.

#include "Arithmetic.h"
#include "Knowledge.h"
#include "Program.h"
#include "Trace.h"

#include <map>
#include <set>
#include <vector>

namespace ceria::model {

using Faults = std::vector<Fault>;

struct Cell {
    Word value = 0;
    bool is_known = true; ///< Not so in a failed task's outputs, and in all that is computed from them.
    Id mark = 0;
    bool is_mark_certain = true; ///< Not so if a child left it, and it may have lifted before the parent ended.
};

struct Memory {
    Home home = Home::lent;
    std::vector<Cell> cells;
    Id renewed_at = 0; ///< Earlier tasks named another Buffer.
};

struct Ending {
    const Task* task = nullptr;
    Fault error;
    bool has_run = false;
    std::size_t place = 0; ///< In the order in which its body's tasks were taken.
    Id row = 0;            ///< The first of the commuting tasks with which it may have changed places.
    Truth is_seen = Truth::no;
    std::set<Id> trail = {}; ///< The failures and error-taking posts among itself and the tasks that end before it.
    std::map<Id, Truth> skipped_after = {}; ///< The tasks of its chain for which it was skipped.
    Faults inner_causes = {}; ///< Of the marks that its children left under its own. A `Skipped` may quote either.
};

struct World {
    const Program& program;
    const Trace& trace;
    std::vector<Memory> stores;
    std::vector<Ending> endings;
    std::map<Id, std::vector<Id>> members = {}; ///< Of each replay, in the order in which they were taken.

    /// Those that a step's handle stands for.
    [[nodiscard]] std::vector<Id> tasks_of(Id id) const {
        return members.contains(id) ? members.at(id) : std::vector{id};
    }

    void make(std::size_t store, Home home) {
        stores[store].home = home;
        stores[store].cells.assign(program.stores[store].size, {});
        for (std::size_t i = 0; home != Home::allocated && i < program.stores[store].size; ++i)
            stores[store].cells[i].value = initial(store, i);
    }
    Cell& cell(const Region& region, std::size_t index) { return stores[region.store].cells[region.at(index)]; }
};

} // namespace ceria::model
