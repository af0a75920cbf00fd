// Advice on what made a device stop for the host, step after step.

#include "Adviser.h"
#include "Coverage.h"
#include "Format.h"
#include "trace/FileFormat.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace tool {

namespace {

/// Fewer may be the phases of a program, and not the steps of a loop.
constexpr std::uint64_t least_stalls = 8;

/// Times when a device stood still for one reason.
struct Stalls {
    std::uint64_t count = 0;
    Time idle = 0;

    /// They are held against the time for which the device computed, since its run may take in builds and the
    /// program's setting up.
    [[nodiscard]] bool matter_beside(Time computing) const { return count >= least_stalls && idle >= computing / 10; }
};

/// The pauses between one device's kernels. Each is put down to one cause at most.
class Pauses {
public:
    Pauses(const Manager& manager, std::uint16_t device)
        : computing_(manager,
                     [&](const Span& span) { return span.is_on_device() && span.device == device && !span.is_copy(); }),
          is_counted_(computing_.parts().size()) {}

    [[nodiscard]] Time computing() const { return computing_.length(); }

    /// Adds the pause that was going on at that time, if one was.
    void count(Time time, Stalls& stalls) {
        const std::vector<Interval>& busy = computing_.parts();
        const auto next = std::ranges::upper_bound(busy, time, {}, &Interval::start);
        if (next == busy.begin() || next == busy.end() || std::prev(next)->end > time) return;
        if (is_counted_[next - busy.begin()]) return;
        is_counted_[next - busy.begin()] = true;
        ++stalls.count;
        stalls.idle += next->start - std::prev(next)->end;
    }

private:
    Coverage computing_;
    std::vector<bool> is_counted_;
};

/// The host writes a launch's values, so it needs those that a kernel has made before it can enqueue the launch.
void advise_on_values(Adviser& adviser, std::uint16_t device, Pauses& pauses) {
    const Manager& manager = adviser.manager;
    std::vector<bool> ran_on_host(manager.tasks.size() + 1);
    for (const Span& span : manager.spans) {
        if (span.is_on_host()) ran_on_host[manager[span.tasks].front()] = true;
    }
    std::map<std::tuple<Site, std::uint32_t, Text>, Stalls> by_argument;
    for (const Cause& cause : manager.causes) {
        if (cause.work != Cause::Work::value || cause.device != device || cause.task == 0) continue;
        const Task& task = manager.task(cause.task);
        // A task that came later, or that followed the host's work on the value, would have waited anyway.
        const auto held_it_up = [&](TaskId id) { return ran_on_host[id] && manager.task(id).ran.end > cause.when; };
        if (task.spawned < cause.when && std::ranges::none_of(manager[task.predecessors], held_it_up))
            pauses.count(cause.when, by_argument[{Site::of(task), cause.argument, cause.detail}]);
    }
    Ranking ranking;
    for (const auto& [key, stalls] : by_argument) {
        if (!stalls.matter_beside(pauses.computing())) continue;
        const auto [site, argument, parameter] = key;
        const std::string name = parameter == 0 ? "" : fmt::format(" `{}`", printable(adviser.trace[parameter]));
        ranking.emplace(
            stalls.idle,
            fmt::format("{} feeds the by-value parameter{} from what a kernel has just written, so the "
                        "value must come to the host before the launch. That stopped gpu {} {}, for {}, "
                        "where it computed for {}. Make the parameter a pointer, and the value stays on the "
                        "device.",
                        adviser.describe({argument}, site), name, device, count_text(stalls.count, "time"),
                        time_text(stalls.idle), time_text(pauses.computing())));
    }
    adviser.give(ranking);
}

/// A fold on the host stops a device only if a kernel is waiting for the result.
void advise_on_host_folds(Adviser& adviser, std::uint16_t device, Pauses& pauses) {
    const Manager& manager = adviser.manager;
    const auto folds = adviser.causes.by_site([&](const Causes::Total& total) {
        return total.work == Cause::Work::host_fold &&
               adviser.trace[total.detail] == ceria::detail::trace::own_operator;
    });
    if (folds.empty()) return;
    std::map<TaskId, Time> folded_at;
    for (const Span& span : manager.spans) {
        if (span.kind != Span::Kind::post) continue;
        const TaskId id = manager[span.tasks].front();
        if (folds.contains(Site::of(manager.task(id)))) folded_at[id] = span.time.end;
    }
    std::map<Site, Stalls> by_site;
    for (const Span& span : manager.spans) {
        if (span.kind != Span::Kind::kernel || span.device != device) continue;
        for (const TaskId id : manager[span.tasks]) {
            const Task& task = manager.task(id);
            for (const TaskId earlier : manager[task.predecessors]) {
                const auto fold = folded_at.find(earlier);
                if (fold != folded_at.end() && task.spawned < fold->second && fold->second <= span.time.start)
                    pauses.count(fold->second, by_site[Site::of(manager.task(earlier))]);
            }
        }
    }
    Ranking ranking;
    for (const auto& [site, stalls] : by_site) {
        if (!stalls.matter_beside(pauses.computing())) continue;
        ranking.emplace(stalls.idle,
                        fmt::format("{}: the reduction is folded on the host, and later kernels wait for that. It "
                                    "stopped gpu {} {}, for {}, where it computed for {}. A device folds a task's "
                                    "reductions only if each is `std::plus`, `std::ranges::min` or `std::ranges::max` "
                                    "on numbers. Use those, or have each task write its own part and one kernel "
                                    "combine them.",
                                    adviser.describe(folds.at(site).arguments, site), device,
                                    count_text(stalls.count, "time"), time_text(stalls.idle),
                                    time_text(pauses.computing())));
    }
    adviser.give(ranking);
}

std::string_view cure_for_wait(std::string_view wait) {
    if (wait == "max_in_flight") return "Raise that limit of the TaskGroup.";
    if (wait == "read") {
        return "Read less often, as a test for convergence can, or spawn the next step before you read this one's "
               "result. Where the host needs every result, use `set_post` or a CPU task.";
    }
    if (wait == "write") return "Set the elements with a task, such as a kernel or `create_copy`, which needs no wait.";
    return "Spawn the next tasks before you wait: Ceria keeps their order. Where the host needs a result, use "
           "`set_post` or a CPU task.";
}

/// A wait has drained a device if that fell idle during the wait, was still so at its end, and got more work later.
void advise_on_waits(Adviser& adviser, std::uint16_t device, Time computing) {
    const Trace& trace = adviser.trace;
    const Manager& manager = adviser.manager;
    const auto is_list = [&](const Span& span) { return span.kind == Span::Kind::list && span.device == device; };
    const Coverage coverage(manager, is_list);
    const std::vector<Interval>& busy = coverage.parts();
    std::vector<bool> is_counted(busy.size());
    std::map<std::pair<Text, Text>, Stalls> by_wait;
    for (const Span& wait : manager.spans) {
        if (wait.kind != Span::Kind::wait) continue;
        const auto next = std::ranges::upper_bound(busy, wait.time.end, {}, &Interval::start);
        if (next == busy.begin() || next == busy.end()) continue;
        const Time fell_idle = std::prev(next)->end;
        if (fell_idle < wait.time.start || fell_idle > wait.time.end || is_counted[next - busy.begin()]) continue;
        is_counted[next - busy.begin()] = true;
        Stalls& drains = by_wait[{wait.name, wait.place}];
        ++drains.count;
        drains.idle += next->start - fell_idle;
    }

    const auto lists = static_cast<std::uint64_t>(std::ranges::count_if(manager.spans, is_list));
    const Time working =
        Coverage(manager, [&](const Span& span) { return span.is_on_device() && span.device == device; }).length();
    const Interval run = busy.empty() ? Interval() : Interval{busy.front().start, busy.back().end};
    Time in_use = run.length();
    const Coverage building(manager, [](const Span& span) { return span.kind == Span::Kind::build; });
    for (const Interval& build : building.parts())
        in_use -= std::max<Time>(std::min(build.end, run.end) - std::max(build.start, run.start), 0);
    Ranking ranking;
    for (const auto& [wait, drains] : by_wait) {
        // The run may still take in the program's setting up, which is why the time that the device worked counts too.
        const bool is_long = drains.idle >= in_use / 10 || drains.idle >= working / 2;
        // With no more than two lists between waits the slots hardly get to overlap, which long kernels do not need.
        const bool lacks_overlap = lists <= 2 * (drains.count + 1) && in_use - computing >= in_use / 10;
        if (drains.count < least_stalls || (!is_long && !lacks_overlap)) continue;
        ranking.emplace(
            drains.idle,
            fmt::format("`{}` after the spawn at {} drained the pipeline of gpu {} {}, which left it with no "
                        "list for {}, where it worked for {}. {}",
                        printable(trace[wait.first]), printable(trace[wait.second]), device,
                        count_text(drains.count, "time"), time_text(drains.idle), time_text(working),
                        cure_for_wait(trace[wait.first])));
    }
    adviser.give(ranking);
}

} // namespace

void advise_on_stalls(Adviser& adviser) {
    for (const auto& [device, use] : adviser.manager.devices) {
        Pauses pauses(adviser.manager, device);
        advise_on_values(adviser, device, pauses);
        advise_on_host_folds(adviser, device, pauses);
        advise_on_waits(adviser, device, pauses.computing());
    }
}

} // namespace tool
