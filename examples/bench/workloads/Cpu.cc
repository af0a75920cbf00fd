// Workloads that set Ceria against the other task runtimes on CPU cores.

#include "Process.h"
#include "Workloads.h"
#include "peers/CpuRuntime.h"

#include <ceria/ceria.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

/// Ceria, then the peers that were found when the program was built.
struct Runtimes {
    std::vector<std::unique_ptr<CpuRuntime>> all;
    std::vector<std::string> notes;

    Runtimes(unsigned cores, [[maybe_unused]] unsigned starpu_workers) {
        all.push_back(ceria_on_cpu(cores));
#ifdef BENCH_OPENMP
        all.push_back(openmp(cores));
#else
        notes.emplace_back("OpenMP is left out: the compiler lacks it");
#endif
#ifdef BENCH_STARPU
        all.push_back(starpu_on_cpu(starpu_workers));
        if (all.back()->workers() < starpu_workers) {
            notes.push_back(fmt::format("this build of StarPU starts only {} CPU workers", all.back()->workers()));
        }
#else
        notes.emplace_back("StarPU is left out: it is not installed");
#endif
#ifdef BENCH_TBB
        all.push_back(onetbb(cores));
        notes.emplace_back("oneTBB is told the order, and tracks no data");
#else
        notes.emplace_back("oneTBB is left out: it is not installed");
#endif
    }
};

/// The rounds of `relax` that one core does in a microsecond.
double rounds_in_a_microsecond() {
    constexpr std::uint64_t rounds = 1 << 20;
    Stencil one_task(1, 1, rounds);
    const auto run = [&] { one_task.run(one_task.task(0)); };
    const std::vector<Series> times = race({{"a serial loop", &one_task, 1, run}}, 5, microseconds);
    return rounds / times.front().median();
}

/// One runtime's efficiency as the task shrinks, for each repeat.
class Sweep {
public:
    explicit Sweep(unsigned repeats) : efficiencies_(repeats) {}

    /// Adds the next smaller task, whose length is `task`. `costs` is the time that passed for each task.
    void add(double task, const Series& costs, unsigned workers) {
        name_ = costs.name;
        tasks_.push_back(task);
        for (std::size_t repeat = 0; repeat < efficiencies_.size(); ++repeat) {
            efficiencies_[repeat].push_back(task / (costs.samples[repeat] * workers));
        }
    }

    /// Whether it is so far under one half that no smaller task will be above.
    [[nodiscard]] bool ended() const {
        return !tasks_.empty() && std::all_of(efficiencies_.begin(), efficiencies_.end(),
                                              [](const std::vector<double>& one) { return one.back() < 0.35; });
    }

    /// The task at which each repeat falls to one half for the last time. Outside the sweep, it is the nearer end.
    [[nodiscard]] Series crossings() const {
        Series series{name_, {}};
        for (const std::vector<double>& efficiency : efficiencies_) {
            std::size_t below = tasks_.size();
            while (below > 0 && efficiency[below - 1] < 0.5) --below;
            if (below == 0 || below == tasks_.size()) {
                series.samples.push_back(below == 0 ? tasks_.front() : tasks_.back());
                continue;
            }
            const double part = (efficiency[below - 1] - 0.5) / (efficiency[below - 1] - efficiency[below]);
            series.samples.push_back(tasks_[below - 1] * std::pow(tasks_[below] / tasks_[below - 1], part));
        }
        return series;
    }

private:
    std::string name_;
    std::vector<double> tasks_;
    std::vector<std::vector<double>> efficiencies_;
};

} // namespace

Rows empty_tasks(const Settings& settings) {
    // StarPU's workers spin, and with empty tasks it is faster when they leave a core to the thread that submits.
    const Runtimes runtimes(settings.cores, std::max(1U, settings.cores - 1));
    const auto row_of = [&](Updates::Shape shape, std::string_view what) {
        Updates problem(shape, settings.size(50'000, 500));
        std::vector<Contender> contenders;
        contenders.reserve(runtimes.all.size());
        for (const auto& runtime : runtimes.all) {
            contenders.push_back(runtime->updates(problem));
            if (const std::optional<Contender> other = runtime->other_updates(problem)) contenders.push_back(*other);
        }

        Row row{fmt::format("{} empty tasks on a range each, {}", problem.tasks(), what), cpu_name(settings.cores),
                "us a task", race(contenders, settings.repeats, microseconds)};
        row.want_as_fast("Ceria", 1, "OpenMP");
        row.want_as_fast("Ceria", 10, "StarPU");
        if (shape != Updates::Shape::shuffled) row.want_as_fast("Ceria", 1, "oneTBB");
        row.want_as_fast("Ceria", 1, onetbb_group_chain);
        row.notes = runtimes.notes;
        return row;
    };
    return {row_of(Updates::Shape::independent, "independent"),
            row_of(Updates::Shape::shuffled, "at shuffled addresses"), row_of(Updates::Shape::chained, "chained")};
}

Rows chain_by_waits(const Settings& settings) {
    Updates problem(Updates::Shape::chained, settings.size(50'000, 500));
    Cell& cell = problem.cells().front();
    ceria::Config config;
    config.cpu_workers = settings.cores;
    ceria::TaskManager manager(config);

    const auto by_waits = [&] {
        ceria::HTask last;
        for (std::size_t task = 0; task < problem.tasks(); ++task) {
            ceria::HTask next = manager.create_task([&cell, task] { update(cell, task); });
            if (last) next.wait_for(last);
            last = std::move(next.spawn());
        }
        manager.wait_all();
    };
    const auto by_ranges = [&] {
        for (std::size_t task = 0; task < problem.tasks(); ++task)
            manager.create_task([task](Cell& own) { update(own, task); }, ceria::inout(cell)).spawn();
        manager.wait_all();
    };
    const auto tasks = static_cast<double>(problem.tasks());
    const Contender waits{"Ceria, by wait_for", &problem, tasks, by_waits};
    const Contender ranges{"Ceria, by a range", &problem, tasks, by_ranges};
    Row row{fmt::format("a chain of {} empty tasks", problem.tasks()), cpu_name(settings.cores), "us a task",
            race({waits, ranges}, settings.repeats, microseconds)};
    row.want_at_most(waits.name, 1.5, ranges.name);
    return {row};
}

Rows stencil(const Settings& settings) {
    const double longest = settings.quick ? 4 : 256; // In microseconds.
    const int halvings = settings.quick ? 2 : 12;
    const double rate = rounds_in_a_microsecond();
    const Runtimes runtimes(settings.cores, settings.cores);
    std::vector<Sweep> sweeps(runtimes.all.size(), Sweep(settings.repeats));

    for (int halving = 0; halving <= halvings; ++halving) {
        const double rounds = std::ceil(std::ldexp(longest, -halving) * rate);
        const double task = rounds / rate;
        const auto steps = static_cast<std::size_t>(std::clamp(8000 / task, 50.0, 2000.0));
        Stencil problem(settings.cores, settings.size(steps, 20), static_cast<std::uint64_t>(rounds));

        std::vector<std::size_t> running;
        std::vector<Contender> contenders;
        for (std::size_t i = 0; i < sweeps.size(); ++i) {
            if (sweeps[i].ended()) continue;
            running.push_back(i);
            contenders.push_back(runtimes.all[i]->stencil(problem));
        }
        const std::vector<Series> costs = race(contenders, settings.repeats, microseconds);
        for (std::size_t i = 0; i < running.size(); ++i) {
            sweeps[running[i]].add(task, costs[i], runtimes.all[running[i]]->workers());
        }
    }

    Row row{"a stencil of one column a core: the task at which efficiency falls to 50%",
            cpu_name(settings.cores),
            "us of work a task",
            {}};
    for (const Sweep& sweep : sweeps) row.series.push_back(sweep.crossings());
    for (const char* peer : {"OpenMP", "StarPU"}) {
        if (row.find(peer) == nullptr) continue;
        const double ratio = row.series.front().median() / row.find(peer)->median();
        row.targets.push_back({fmt::format("[Ceria] as a share of [{}], under 1", peer), ratio, ratio < 1});
    }
    row.notes = runtimes.notes;
    row.notes.push_back(
        fmt::format("efficiency is of a runtime's own workers; tasks from {} down to {:.2g} us are tried", longest,
                    std::ldexp(longest, -halvings)));
    return {row};
}

} // namespace bench
