// Graphs of unequal tasks on resident data, through both of Ceria's back ends.

#include "Workloads.h"
#include "cuda/BackEnds.h"
#include "cuda/RawJobs.h"
#include "peers/CeriaOnJobs.h"
#include "peers/OpenClJobs.h"
#include "problems/JobGraphs.h"

#include <fmt/core.h>

#include <list>

namespace bench {
namespace {

/// A graph, and how many times as fast as each peer Ceria should run it. A zero sets no goal.
struct Course {
    JobGraph graph;
    double stream = 0;       ///< Spawned, against the raw stream.
    double stf = 0;          ///< Spawned, against CUDASTF.
    double replayed = 0;     ///< Replayed, against the raw graph.
    bool as_uniform = false; ///< Spawned, a task should take at most 1.25 times as long as one of the uniform graph.
    /// Replayed through OpenCL, against the raw stream. If it is set, `replayed` is for CUDA only.
    double replayed_opencl = 0;
};

/// One back end's contenders in a race.
struct Entry {
    const CeriaOnJobs* ceria;
    Contender spawned;
    Contender replayed;

    [[nodiscard]] std::string uniform_name() const { return ceria->name() + uniform_suffix; }
    static constexpr const char* uniform_suffix = ", uniform";
};

void add_goals(Row& row, const Course& course, const Entry& entry) {
    const auto want = [&](const Contender& ours, double times, const char* peer) {
        if (times != 0) row.want_as_fast(ours.name, times, peer);
    };
    want(entry.spawned, course.stream, RawJobs::stream_name);
    want(entry.spawned, course.stf, RawJobs::stf_name);
    if (course.as_uniform) row.want_at_most(entry.spawned.name, 1.25, entry.uniform_name());
    if (entry.ceria->api() == Api::opencl && course.replayed_opencl != 0) {
        want(entry.replayed, course.replayed_opencl, RawJobs::stream_name);
    } else {
        want(entry.replayed, course.replayed, RawJobs::graph_name);
    }
}

Row race_on(const Settings& settings, const Course& course, std::list<CeriaOnJobs>& back_ends, const Card& card) {
    Jobs problem(course.graph);
    std::optional<Jobs> uniform;
    if (course.as_uniform) uniform.emplace(graphs::uniform(settings));
    RawJobs raw(card, problem);

    std::vector<Entry> entries;
    std::vector<Contender> contenders;
    for (CeriaOnJobs& ceria : back_ends) {
        const Entry& entry = entries.emplace_back(Entry{&ceria, ceria.spawned(problem), ceria.replayed(problem)});
        contenders.insert(contenders.end(), {entry.spawned, entry.replayed});
        if (uniform) contenders.push_back(ceria.spawned(*uniform, Entry::uniform_suffix));
    }
    contenders.insert(contenders.end(), {raw.stream(), raw.graph()});
    const std::optional<Contender> stf = raw.stf();
    if (stf) contenders.push_back(*stf);

    Row row{fmt::format("{}, {} tasks on resident data", course.graph.name, course.graph.jobs.size()),
            back_ends.front().device().name, "us a task", race(contenders, settings.repeats, microseconds)};
    for (const Entry& entry : entries) {
        add_goals(row, course, entry);
        row.notes.push_back(fmt::format("[{}] made {:.3g} launches a task, and {:.3g} replayed", entry.spawned.name,
                                        entry.ceria->launches(entry.spawned), entry.ceria->launches(entry.replayed)));
    }
    row.notes.emplace_back(stf ? "CUDASTF has tokens only for data that some task writes"
                               : "CUDASTF is left out: the program was built without it");
    return row;
}

/// One manager for each back end runs all the courses, as one program would.
void race_on_each(const Settings& settings, const std::vector<Course>& courses, Rows& rows) {
    std::set<JobKernel> kernels;
    for (const Course& course : courses) kernels.merge(course.graph.kernels());
    std::list<CeriaOnJobs> back_ends = each_back_end<CeriaOnJobs>(kernels);
    const Card card(back_ends.front().manager());
    for (const Course& course : courses) rows.push_back(race_on(settings, course, back_ends, card));
}

} // namespace

extern "C" void cuda_irregular(const Settings& settings, Rows& rows) {
    const auto wide = [](const JobGraph& graph, double replayed) {
        return Course{.graph = graph, .stream = 10, .stf = 15, .replayed = replayed, .as_uniform = true};
    };
    race_on_each(settings,
                 {{.graph = graphs::uniform(settings), .stream = 10, .replayed = 2},
                  wide(graphs::ragged(settings), 2),
                  wide(graphs::mixed(settings), 2),
                  {.graph = graphs::chain(settings), .stream = 8, .replayed = 2},
                  {.graph = graphs::deep(settings), .stream = 2, .replayed = 1.25, .replayed_opencl = 2},
                  wide(graphs::stencil(settings), 1.4),
                  wide(graphs::wavefront(settings), 2),
                  wide(graphs::random(settings), 2)},
                 rows);
}

extern "C" void cuda_tiles(const Settings& settings, Rows& rows) {
    // These kernels' own time counts, so the goal is only to be no slower than any peer.
    std::vector<Course> courses;
    for (const auto make : {graphs::tiled_wavefront, graphs::reduction_tree, graphs::medley})
        courses.push_back({.graph = make(settings), .stream = 1, .stf = 1, .replayed = 1});
    race_on_each(settings, courses, rows);
}

extern "C" void cuda_narrow(const Settings& settings, Rows& rows) {
    const auto kernels = static_cast<unsigned>(settings.size(JobKernel::most_variants, 4));
    Jobs all(graphs::narrow(settings, kernels));
    Jobs one(graphs::narrow(settings, 1));
    for (CeriaOnJobs& ceria : each_back_end<CeriaOnJobs>(all.graph().kernels())) {
        Contender together = ceria.spawned(all);
        Contender alone = ceria.spawned(one, ", one kernel");
        together.items = 1;
        Row& row = rows.emplace_back(Row{fmt::format("{} narrow kernels, each different", kernels), ceria.device().name,
                                         "us", race({together, alone}, settings.repeats, microseconds)});
        row.want_at_most(together.name, 1.5, alone.name);
        row.notes.push_back(fmt::format("[{}] made {:.3g} launches a task", together.name, ceria.launches(together)));
    }
}

extern "C" void cuda_large(const Settings& settings, Rows& rows) {
    for (const auto make : {graphs::large_products, graphs::large_passes}) {
        Jobs problem(make(settings));
        std::list<CeriaOnJobs> back_ends = each_back_end<CeriaOnJobs>(problem.graph().kernels());
        const Card card(back_ends.front().manager());
        RawJobs raw(card, problem);
        for (CeriaOnJobs& ceria : back_ends) {
            Contender ours = ceria.spawned(problem);
            Contender loop = ceria.api() == Api::cuda ? raw.stream() : opencl_loop(ceria.device(), problem);
            ours.items = loop.items = 1;
            Row& row =
                rows.emplace_back(Row{fmt::format("{} large {} in a row, on resident data", problem.graph().jobs.size(),
                                                  problem.graph().name),
                                      ceria.device().name, "ms", race({ours, loop}, settings.repeats, milliseconds)});
            row.want_at_most(ours.name, 1.05, loop.name);
        }
    }
}

} // namespace bench
