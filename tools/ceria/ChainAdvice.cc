// Advice on tasks that ran one after another only because each updates the same bytes.

#include "Adviser.h"
#include "Coverage.h"
#include "Format.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

namespace tool {

namespace {

/// A shorter chain of launches costs about a tenth of a millisecond.
constexpr std::uint64_t least_links = 32;
/// `reduce` adds a fill and a fold to each round, so the chain must get much shorter for a gain.
constexpr std::uint32_t least_shortening = 4;
/// Each range that tasks reduce to takes a fold of its own, so `reduce` suits only a few chains side by side.
constexpr std::uint64_t most_chains_to_reduce = 8;
/// A launch of this many work items leaves most of any GPU idle, however long it takes.
constexpr std::uint64_t narrow_launch = 4096;
/// A CPU task below this would lose more to a private copy and a fold than it gained.
constexpr Time least_cpu_task = 20'000;

std::span<const Update> updates_of(const Manager& manager, TaskId task) {
    return {std::ranges::lower_bound(manager.updates, task, {}, &Update::task),
            std::ranges::upper_bound(manager.updates, task, {}, &Update::task)};
}

/// The longest chain by its number of tasks, as it is and as it would be if updates needed no order.
struct Rounds {
    explicit Rounds(const Manager& manager);

    std::uint32_t now = 0;
    std::uint32_t unordered = 0;
    TaskId last = 0;
    std::vector<TaskId> previous; ///< By task, in the longest chain that ends with it.
};

Rounds::Rounds(const Manager& manager) : previous(manager.tasks.size() + 1) {
    struct Depth {
        std::uint32_t now = 0;
        // If updates needed no order: the rounds before it could run, and until its result would be complete.
        std::uint32_t start = 0;
        std::uint32_t end = 0;
    };
    std::vector<Depth> depths(previous.size());
    Time all_ended = 0;
    TaskId barrier = 0;
    std::uint32_t unordered_at_barrier = 0;
    for (TaskId id = 1; id < depths.size(); ++id) {
        const Task& task = manager.task(id);
        // A task that comes when all others have ended, as after `wait_all`, cannot share a round with any of them.
        if (task.spawned >= all_ended) {
            barrier = last;
            unordered_at_barrier = unordered;
        }
        all_ended = std::max(all_ended, task.ran.end);

        const std::span<const Update> updates = updates_of(manager, id);
        Depth& depth = depths[id];
        depth.start = unordered_at_barrier;
        previous[id] = barrier;
        for (const TaskId earlier : manager[task.predecessors]) {
            if (depths[earlier].now >= depths[previous[id]].now) previous[id] = earlier;
            const bool is_update = std::ranges::find(updates, earlier, &Update::earlier) != updates.end();
            depth.start = std::max(depth.start, is_update ? depths[earlier].start : depths[earlier].end);
            depth.end = std::max(depth.end, depths[earlier].end);
        }
        depth.now = depths[previous[id]].now + 1;
        depth.end = std::max(depth.end, depth.start + 1);
        unordered = std::max(unordered, depth.end);
        if (depth.now > now) {
            now = depth.now;
            last = id;
        }
    }
}

/// By task: the time of its function or launch, or 0 if running it beside others would gain nothing.
std::vector<Time> times_with_room(const Adviser& adviser, Time busy) {
    const Manager& manager = adviser.manager;
    const auto workers = std::ranges::count_if(
        manager.tracks, [&](const auto& track) { return adviser.trace[track.second].starts_with("CPU "); });
    Time on_cpus = 0;
    for (const Span& span : manager.spans) {
        if (span.kind == Span::Kind::cpu) on_cpus += span.own;
    }
    const bool has_idle_workers = 4 * on_cpus < 3 * workers * busy;
    std::vector<Time> times(manager.tasks.size() + 1);
    for (const Span& span : manager.spans) {
        const bool has_room = span.kind == Span::Kind::kernel
                                  ? span.own < short_launch || (span.items != 0 && span.items <= narrow_launch)
                                  : span.kind == Span::Kind::cpu && has_idle_workers && span.own >= least_cpu_task;
        if (!has_room) continue;
        for (const TaskId id : manager[span.tasks])
            times[id] = std::max({times[id], span.own, Causes::least_command_cost});
    }
    return times;
}

/// The links of the longest chain that are updates at one site.
struct Links {
    std::uint64_t count = 0;
    Time time = 0;
    std::set<std::uint32_t> arguments;
    std::uint32_t longest_stretch = 0; ///< With no link of another kind.
};

std::map<Site, Links> links_in(const Manager& manager, const Rounds& rounds, const std::vector<Time>& times) {
    std::map<Site, Links> by_site;
    std::uint32_t stretch = 0;
    for (TaskId id = rounds.last; id != 0; id = rounds.previous[id]) {
        const std::span<const Update> updates = updates_of(manager, id);
        const auto update = std::ranges::find(updates, rounds.previous[id], &Update::earlier);
        stretch = update == updates.end() ? 0 : stretch + 1;
        // A task that was spawned after the other's end did not wait for it.
        if (stretch == 0 || times[id] == 0 || manager.task(id).spawned >= manager.task(update->earlier).ran.end)
            continue;
        Links& links = by_site[Site::of(manager.task(id))];
        ++links.count;
        links.time += times[id];
        links.arguments.insert(update->argument);
        links.longest_stretch = std::max(links.longest_stretch, stretch);
    }
    return by_site;
}

} // namespace

void advise_on_chains(Adviser& adviser) {
    const Manager& manager = adviser.manager;
    if (manager.updates.size() < least_links) return;
    const Rounds rounds(manager);
    if (rounds.now < least_shortening * rounds.unordered) return;

    std::map<Site, std::uint32_t> most_in_a_row;
    for (const Update& update : manager.updates) {
        std::uint32_t& most = most_in_a_row[Site::of(manager.task(update.task))];
        most = std::max(most, update.in_a_row);
    }
    std::map<Site, std::uint64_t> tasks;
    for (const Task& task : manager.tasks) ++tasks[Site::of(task)];
    const Time busy =
        Coverage(manager, [](const Span& span) { return span.is_work() && span.kind != Span::Kind::io; }).length();
    Ranking ranking;
    for (const auto& [site, links] : links_in(manager, rounds, times_with_room(adviser, busy))) {
        if (links.count < least_links || links.time < busy / 4) continue;
        // Tasks that commute still take turns on each range.
        const bool gains_by_commuting = links.longest_stretch >= 2 * most_in_a_row[site];
        if (!gains_by_commuting && tasks[site] > most_chains_to_reduce * links.count) continue;
        const std::string cure =
            gains_by_commuting
                ? fmt::format("If the order of the updates does not matter, use `commute`, and Ceria picks one that "
                              "lets many run side by side: no range has more than {} in a row.",
                              count_text(most_in_a_row[site], "update"))
                : "If each task only adds its part to the range, use `reduce`, and they run side by side. With "
                  "`commute` they would still take turns.";
        ranking.emplace(links.time,
                        fmt::format("{}: `inout` on shared bytes made the run serial. In its longest chain, of {}, {} "
                                    "waited for the one before only to update the same range, and took about {}. {}",
                                    adviser.describe(links.arguments, site), count_text(rounds.now, "task"),
                                    count_text(links.count), time_text(links.time), cure));
    }
    adviser.give(ranking);
}

} // namespace tool
