#pragma once

#include "Trace.h"

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

namespace tool {

/// One command at the place of one `create_task`. With neither, it stands for no task.
struct Site {
    Text place = 0;
    Text command = 0;

    static Site of(const Task& task) { return {task.place, task.command}; }
    friend auto operator<=>(const Site&, const Site&) = default; // NOLINT(modernize-use-nullptr)
};

/// What the devices did beside the tasks' kernels, summed over the run by what caused it.
class Causes {
public:
    /// A command takes the driver about this long to issue, however little the device then has to do.
    static constexpr Time least_command_cost = 2'500;

    struct Total {
        Site site;
        Cause::Work work = Cause::Work::upload;
        Cause::Range range = Cause::Range::buffer;
        Text detail = 0;
        std::set<std::uint32_t> arguments = {};
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
        Time took = 0;

        /// Adds the other's arguments and amounts.
        void add(const Total& other);
        /// What it has cost at least.
        [[nodiscard]] Time cost() const { return std::max(took, static_cast<Time>(count) * least_command_cost); }
    };

    explicit Causes(const Manager& manager);

    /// One for each site, argument, and kind of work and of range.
    [[nodiscard]] const std::vector<Total>& totals() const { return totals_; }
    /// The sum at each site of those that `counts` accepts.
    template <class Counts>
    [[nodiscard]] std::map<Site, Total> by_site(Counts counts) const {
        std::map<Site, Total> sums;
        for (const Total& total : totals_) {
            if (total.site != Site() && counts(total)) sums[total.site].add(total);
        }
        return sums;
    }
    /// The name that the tasks of a site share, or else their command.
    [[nodiscard]] Text name_of(Site site) const { return names_.at(site); }

private:
    std::vector<Total> totals_;
    std::map<Site, Text> names_;
};

} // namespace tool
