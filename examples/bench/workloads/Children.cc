// Workloads of tasks that spawn tasks, and of CPU tasks that are replayed.

#include "Process.h"
#include "Workloads.h"
#include "peers/Nesting.h"

#include <fmt/core.h>

namespace bench {

Rows recursions(const Settings& settings) {
    const auto row_of = [&](Recursion::Kind kind, std::size_t size, std::string_view what) {
        Recursion problem(kind, static_cast<unsigned>(size));
        std::vector<Contender> contenders{ceria_recursion(problem, settings.cores),
                                          ceria_recursion_in_groups(problem, settings.cores)};
#ifdef BENCH_TBB
        contenders.push_back(onetbb_recursion(problem, settings.cores));
#endif
#ifdef BENCH_TASKFLOW
        contenders.push_back(taskflow_recursion(problem, settings.cores));
#endif
        Row row{fmt::format("{} {}, in {} child tasks", what, size, problem.tasks()), cpu_name(settings.cores),
                "us a task", race(contenders, settings.repeats, microseconds)};
        for (const char* peer : {"oneTBB", "Taskflow"}) {
            row.want_at_most("Ceria", 1.25, peer);
            if (!row.find(peer)) row.notes.push_back(fmt::format("{} is left out: it is not installed", peer));
        }
        return row;
    };
    return {row_of(Recursion::Kind::fibonacci, settings.size(30, 15), "Fibonacci number"),
            row_of(Recursion::Kind::queens, settings.size(13, 7), "queens on a board of side"),
            row_of(Recursion::Kind::unbalanced, settings.size(1'000'000, 1000), "an unbalanced tree of weight")};
}

Rows merge_sort(const Settings& settings) {
    MergeSort problem(settings.size(100'000'000, 100'000));
    std::vector<Contender> contenders;
    contenders.push_back(ceria_sort(problem, settings.cores));
#ifdef BENCH_TBB
    contenders.push_back(onetbb_sort(problem, settings.cores));
#endif
    Row row{fmt::format("a merge sort of {} integers, whose children name their ranges", problem.numbers().size()),
            cpu_name(settings.cores), "ms", race(contenders, settings.repeats, milliseconds)};
    row.want_at_most("Ceria", 1, "oneTBB");
    return {row};
}

Rows replayed_wavefront(const Settings& settings) {
    Wavefront problem(settings.size(256, 32));
    std::vector<Contender> contenders;
    contenders.push_back(ceria_replay(problem, settings.cores));
#ifdef BENCH_TASKFLOW
    contenders.push_back(taskflow_replay(problem, settings.cores));
#endif
    Row row{fmt::format("a replayed wavefront of {0} by {0} empty tasks", problem.side()), cpu_name(settings.cores),
            "us a task", race(contenders, settings.repeats, microseconds)};
    row.want_at_most("Ceria", 1, "Taskflow");
    return {row};
}

} // namespace bench
