#include "Report.h"

#include "Advice.h"
#include "Causes.h"
#include "Commands.h"
#include "Coverage.h"
#include "CriticalPath.h"
#include "Format.h"
#include "trace/FileFormat.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace tool {

namespace {

using Kind = Span::Kind;
using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t most_rows = 20;

struct Sum {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    Time time = 0;

    void add(const Span& span) {
        ++count;
        bytes += span.bytes;
        time += span.own;
    }
};

Sum sum_of(const Manager& manager, const std::function<bool(const Span&)>& counts) {
    Sum sum;
    for (const Span& span : manager.spans) {
        if (counts(span)) sum.add(span);
    }
    return sum;
}

/// Adds the rows with the most time, from the longest down, and one that counts the others.
void add_longest(Rows& rows, const std::multimap<Time, std::vector<std::string>, std::greater<>>& by_time) {
    for (auto row = by_time.begin(); row != by_time.end() && rows.size() <= most_rows; ++row)
        rows.push_back(row->second);
    if (by_time.size() > most_rows)
        rows.push_back({fmt::format("and {} more", count_text(by_time.size() - most_rows))});
}

class Report {
public:
    Report(Output& output, const Trace& trace, const Manager& manager)
        : output_(output), trace_(trace), manager_(manager), commands_(manager), causes_(manager) {}

    void print() {
        print_heading();
        print_failures();
        if (manager_.work.length() == 0) return;
        print_commands();
        print_causes();
        print_workers();
        for (const auto& [index, device] : manager_.devices) print_device(index, device);
        print_critical_path();
        const std::vector<std::string> advice = advise(trace_, manager_, causes_);
        output_.write(advice.empty() ? "\nAdvice\n  Nothing stands out.\n" : "\nAdvice\n");
        for (const std::string& text : advice) output_.write(paragraph("  - ", text));
    }

private:
    void print_heading() {
        output_.print("{}: {} in {}\n", printable(trace_[manager_.name]), count_text(manager_.tasks.size(), "task"),
                      time_text(manager_.work.length()));
        const Coverage preparing(manager_, [](const Span& span) { return span.kind == Kind::build; });
        if (preparing.length() != 0)
            output_.print("  Opening devices and building kernels took {}.\n", time_text(preparing.length()));
        if (!manager_.has_ended)
            output_.write("  The trace stops before the manager's end, so the last tasks may be missing.\n");
    }

    void print_failures() {
        constexpr std::size_t most_shown = 5;
        const auto count = [&](Outcome outcome) { return std::ranges::count(manager_.tasks, outcome, &Task::outcome); };
        if (count(Outcome::succeeded) == std::ssize(manager_.tasks)) return;
        output_.print("\nFailures: {} failed, {} skipped, {} cancelled\n", count_text(count(Outcome::failed)),
                      count_text(count(Outcome::skipped)), count_text(count(Outcome::cancelled)));
        for (const Failure& failure :
             std::span(manager_.failures).first(std::min(manager_.failures.size(), most_shown))) {
            const Task& task = manager_.task(failure.task);
            const std::string_view message = trace_[failure.message];
            std::string_view cause = message.substr(0, message.find('\n'));
            // Ceria's own errors start with the task.
            const std::string named = fmt::format("({}): ", trace_[task.place]);
            if (const std::size_t at = cause.find(named); cause.starts_with("task ") && at != std::string_view::npos)
                cause.remove_prefix(at + named.size());
            output_.print("  {}\n", printable(fmt::format("task {}, \"{}\" {}{}", failure.task, trace_[task.name],
                                                          named, cause)));
        }
    }

    static std::string worker_of(const Span& span) {
        if (span.is_on_device()) return fmt::format("gpu {}", span.device);
        return span.kind == Kind::cpu ? "CPU" : span.kind == Kind::io ? "I/O" : "post";
    }

    void print_commands() {
        struct Total {
            const Span* example = nullptr;
            std::uint64_t tasks = 0;
            std::uint64_t launches = 0;
            double time = 0; ///< The tasks of a launch have equal shares of it.
        };
        std::map<std::tuple<std::size_t, Kind, std::uint16_t>, Total> totals;
        std::vector<bool> is_counted(manager_.tasks.size() + 1);
        Time all = 0;
        for (const Span& span : manager_.spans) {
            if (span.tasks.count != 0) all += span.own;
            for (const TaskId id : manager_[span.tasks]) {
                Total& total = totals[{commands_.index_of(id), span.kind, span.device}];
                if (std::exchange(total.example, &span) != &span) ++total.launches;
                if (span.kind == Kind::post || !is_counted[id]) ++total.tasks;
                if (span.kind != Kind::post) is_counted[id] = true;
                total.time += static_cast<double>(span.own) / span.tasks.count;
            }
        }
        std::multimap<Time, std::vector<std::string>, std::greater<>> by_time;
        for (const auto& [key, total] : totals) {
            const Commands::Command& command = commands_[std::get<0>(key)];
            const auto time = static_cast<Time>(total.time);
            by_time.insert(
                {time,
                 {trace_[command.name], worker_of(*total.example), count_text(total.tasks),
                  total.example->is_on_device() ? count_text(total.launches) : "", time_text(time),
                  share_text(time, all), time_text(time / std::max<Time>(total.tasks, 1)), trace_[command.place]}});
        }
        Rows rows{{"command", "on", "tasks", "launches", "time", "share", "a task", "place"}};
        add_longest(rows, by_time);
        output_.print("\nTime by command\n{}", table("<<>>>>><", rows));
    }

    void print_causes() {
        using Work = Cause::Work;
        std::map<std::tuple<Site, Work, Text>, Causes::Total> totals;
        for (const Causes::Total& part : causes_.totals()) {
            if (part.work != Work::value)
                totals[{part.site, part.work, part.work == Work::launch ? part.detail : 0}].add(part);
        }
        if (totals.empty()) return;
        std::multimap<Time, std::vector<std::string>, std::greater<>> by_cost;
        for (const auto& [key, total] : totals) {
            const auto [site, work, kernel] = key;
            const std::string what =
                work == Work::launch ? "launch of " + trace_[kernel]
                                     : std::string(ceria::detail::trace::work_names[static_cast<std::size_t>(work)]);
            const std::string nobody = work == Work::table ? "(shared launches)" : "(no task)";
            by_cost.insert(
                {total.cost(),
                 {site == Site() ? nobody : trace_[causes_.name_of(site)], what, count_text(total.count),
                  total.bytes == 0 ? "" : bytes_text(total.bytes), total.took == 0 ? "" : time_text(total.took),
                  list_text(total.arguments, ", "), trace_[site.place]}});
        }
        Rows rows{{"command", "caused", "count", "bytes", "time", "arguments", "place"}};
        add_longest(rows, by_cost);
        output_.print("\nCopies and folds by command\n{}", table("<<>>><<", rows));
    }

    void print_workers() {
        std::map<std::uint32_t, Sum> sums;
        for (const Span& span : manager_.spans) {
            if (span.is_work()) sums[span.track].add(span);
        }
        Rows rows{{"worker", "busy", "share", "spans"}};
        for (const auto& [track, sum] : sums) {
            const auto name = manager_.tracks.find(track);
            rows.push_back({name == manager_.tracks.end() ? "thread" : trace_[name->second], time_text(sum.time),
                            share_text(sum.time, manager_.work.length()), count_text(sum.count)});
        }
        output_.print("\nWorkers\n{}", table("<>>>", rows));
        const auto idle = std::ranges::count_if(manager_.tracks, [&](const auto& track) {
            return trace_[track.second].starts_with("CPU ") && !sums.contains(track.first);
        });
        if (idle != 0) output_.print("  {} ran no task.\n", count_text(idle, "CPU worker"));
    }

    void print_device(std::uint16_t index, const DeviceUse& device) {
        const auto is_here = [&](const Span& span) { return span.is_on_device() && span.device == index; };
        const auto time_in = [&](const std::function<bool(const Span&)>& counts) {
            return Coverage(manager_, [&](const Span& span) { return is_here(span) && counts(span); }).length();
        };
        const Time busy = time_in(is_here);
        if (busy == 0) return;
        output_.print("\ngpu {}: {}\n", index, printable(trace_[device.name]));
        Time each_way = 0;
        for (const Kind kind : {Kind::upload, Kind::download}) {
            const auto is_this_way = [&](const Span& span) { return is_here(span) && span.kind == kind; };
            const Time time = time_in(is_this_way);
            if (time == 0) continue;
            each_way += time;
            const std::uint64_t bytes = sum_of(manager_, is_this_way).bytes;
            output_.print("  {} {} in {}, at {:.1f} GB/s.\n", kind == Kind::upload ? "Uploaded" : "Downloaded",
                          bytes_text(bytes), time_text(time), static_cast<double>(bytes) / static_cast<double>(time));
        }
        if (const Time copying = time_in(&Span::is_copy); copying == 0) {
            output_.write("  Nothing was uploaded or downloaded.\n");
        } else {
            const Time computing = time_in(std::not_fn(&Span::is_copy));
            const Time overlap = copying + computing - busy;
            output_.print("  Copying overlapped computing for {}: {} of the copying, {} of the computing.\n",
                          time_text(overlap), share_text(overlap, copying), share_text(overlap, computing));
            output_.print("  The bus was used both ways at once for {} of the copying.\n",
                          share_text(each_way - copying, copying));
        }
        output_.print("  The device was idle for {} of the run.\n",
                      share_text(manager_.work.length() - busy, manager_.work.length()));
        if (device.peak_memory != 0)
            output_.print("  It held at most {}, with {}.\n", bytes_text(device.peak_memory),
                          count_text(device.evictions, "eviction"));
    }

    void print_critical_path() {
        const CriticalPath path(manager_);
        output_.print("\nCritical path: {} in {}, {} of the run\n", count_text(path.links.size(), "task"),
                      time_text(path.length), share_text(path.length, manager_.work.length()));
        if (manager_.lacks_edges)
            output_.write("  The tasks named more ranges than a trace remembers, so the true path may be longer.\n");
        std::map<std::size_t, Sum> sums;
        for (const CriticalPath::Link& link : path.links) {
            Sum& sum = sums[commands_.index_of(link.task)];
            ++sum.count;
            sum.time += link.time;
        }
        std::multimap<Time, std::vector<std::string>, std::greater<>> by_time;
        for (const auto& [index, sum] : sums) {
            by_time.insert({sum.time,
                            {trace_[commands_[index].name], count_text(sum.count), time_text(sum.time),
                             share_text(sum.time, path.length), trace_[commands_[index].place]}});
        }
        Rows rows{{"command", "tasks", "time", "share", "place"}};
        add_longest(rows, by_time);
        output_.write(table("<>>><", rows));
    }

    Output& output_;
    const Trace& trace_;
    const Manager& manager_;
    Commands commands_;
    Causes causes_;
};

void print_overview(Output& output, const Trace& trace) {
    const Interval all = trace.work();
    Rows rows{{"manager", "tasks", "from", "to", "on the host", "in kernels", "in copies"}};
    std::uint64_t tasks = 0;
    for (const Manager& manager : trace.managers) {
        tasks += manager.tasks.size();
        std::vector<std::string>& row =
            rows.emplace_back(std::vector{trace[manager.name], count_text(manager.tasks.size())});
        if (manager.work.length() == 0) continue;
        row.insert(row.end(),
                   {time_text(manager.work.start - all.start), time_text(manager.work.end - all.start),
                    time_text(sum_of(manager, &Span::is_on_host).time),
                    time_text(sum_of(manager, [](const Span& span) { return span.kind == Kind::kernel; }).time),
                    time_text(sum_of(manager, &Span::is_copy).time)});
    }
    output.print("{}: {} in {}\n{}", count_text(trace.managers.size(), "manager"), count_text(tasks, "task"),
                 time_text(all.length()), table("<>>>>>>", rows));
}

} // namespace

void print_report(Output& output, const Trace& trace) {
    const bool has_overview = trace.managers.size() != 1;
    if (has_overview) print_overview(output, trace);
    for (const Manager& manager : trace.managers) {
        if (has_overview) output.write("\n\n");
        Report(output, trace, manager).print();
    }
}

} // namespace tool
