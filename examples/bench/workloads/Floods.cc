// A server's floods of one kernel on resident data: long ones that an urgent task must pass, and tiny ones that many
// threads spawn.

#include "Crew.h"
#include "workloads/Serving.h"

#include <ceria/async.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <future>

namespace bench {
namespace {

/// Kernels on the pieces of some Buffers. Those of one piece form a chain.
class Flood : public Problem {
public:
    struct Shape {
        std::size_t buffers = 1;
        std::size_t pieces = 1; ///< Of each Buffer.
        std::size_t items = local_items;
        std::size_t passes = 1; ///< The kernels on each piece.

        [[nodiscard]] double kernels() const { return static_cast<double>(buffers * pieces * passes); }
    };

    Flood(CeriaServer& ceria, Shape shape) : ceria_(ceria), shape_(shape) {
        while (buffers_.size() < shape.buffers)
            buffers_.push_back(ceria.manager().allocate<std::uint32_t>(shape.pieces * shape.items));
    }

    void reset() override {
        ++seed_;
        for (const auto& buffer : buffers_) {
            {
                const auto words = buffer.write();
                fill(words, seed_);
            }
            buffer.prefetch(ceria::gpu(0));
        }
        ceria_.manager().wait_all();
    }
    [[nodiscard]] bool solved() const override {
        return std::ranges::all_of(buffers_, [&](const auto& buffer) {
            const auto words = buffer.read();
            return churned(words, seed_, static_cast<std::uint32_t>(rounds * shape_.passes));
        });
    }

    /// Spawns the kernels of one Buffer.
    void spawn(ceria::TaskGroup& group, std::size_t buffer) const {
        for (std::size_t pass = 0; pass < shape_.passes; ++pass) {
            for (std::size_t piece = 0; piece < shape_.pieces; ++piece) {
                const auto words = buffers_[buffer].slice(piece * shape_.items, shape_.items);
                ceria_.spawn(group.create_task(CeriaServer::Command::churn_in_place, rounds, ceria::inout(words))
                                 .NDrange({shape_.items}, {local_items})
                                 .set_cpu(ceria::gpu(0)));
            }
        }
    }

    /// The threads share out the Buffers. Each has a group, and waits for it.
    Contender spawned_by(std::string name, std::size_t threads) {
        return on_threads(std::move(name), *this, shape_.kernels(), threads, [this, threads](std::size_t thread) {
            ceria::TaskGroup group(ceria_.manager());
            for (std::size_t buffer = thread; buffer < shape_.buffers; buffer += threads) spawn(group, buffer);
            group.wait();
        });
    }

    std::uint32_t rounds = 1;

private:
    CeriaServer& ceria_;
    Shape shape_;
    std::vector<ceria::Buffer<std::uint32_t>> buffers_;
    std::uint32_t seed_ = 0;
};

constexpr double long_kernel_us = 100;

/// The rounds for which a flood of that shape takes `long_kernel_us` a kernel.
std::uint32_t rounds_of_long_kernel(CeriaServer& ceria, Flood::Shape shape) {
    shape.passes = std::min<std::size_t>(shape.passes, 128 / shape.pieces);
    Flood flood(ceria, shape);
    const Contender trial = flood.spawned_by(ceria.name(), 1);
    flood.rounds = 1000;
    // Each trial is less swayed than the one before by what a kernel costs with no rounds.
    for (int trials = 0; trials < 7; ++trials) {
        const double each = microseconds(sample(trial)) / trial.items;
        flood.rounds = std::max(1U, static_cast<std::uint32_t>(flood.rounds * long_kernel_us / each));
    }
    return flood.rounds;
}

/// Small tasks on lent memory, with a priority. One comes each millisecond for as long as a flood lasts, whether or not
/// those before it have ended.
class UrgentTasks : public Problem {
public:
    UrgentTasks(CeriaServer& ceria, Flood::Shape shape) : ceria_(ceria), flood_(ceria, shape) {
        flood_.rounds = rounds_of_long_kernel(ceria, shape);
    }

    void reset() override {
        flood_.reset();
        tasks_.clear();
    }
    [[nodiscard]] bool solved() const override {
        return flood_.solved() &&
               std::ranges::all_of(tasks_, [](const Urgent& task) { return churned(task.words, task.seed, 1); });
    }

    void run() {
        ceria::TaskGroup group(ceria_.manager());
        flood_.spawn(group, 0);
        std::future<void> end = ceria::future_of(group);
        for (Clock::time_point next = Clock::now(); tasks_.empty() || end.wait_until(next) != std::future_status::ready;
             next += std::chrono::milliseconds(1))
            spawn_urgent();
        ceria_.manager().wait_all();
        end.get();
    }

    /// From `create_task` to the post, in milliseconds.
    [[nodiscard]] std::vector<double> latencies() const {
        std::vector<double> all;
        for (const Urgent& task : tasks_) all.push_back(task.latency.count());
        return all;
    }

private:
    struct Urgent {
        std::array<std::uint32_t, local_items> words{};
        std::uint32_t seed = 0;
        std::chrono::duration<double, std::milli> latency{};
    };

    void spawn_urgent() {
        Urgent& task = tasks_.emplace_back();
        task.seed = static_cast<std::uint32_t>(tasks_.size());
        fill(task.words, task.seed);
        const Clock::time_point start = Clock::now();
        ceria_.manager()
            .create_task(CeriaServer::Command::churn_in_place, 1U, ceria::inout(task.words))
            .NDrange({local_items}, {local_items})
            .set_cpu(ceria::gpu(0))
            .set_priority(1)
            .set_post([&task, start] { task.latency = Clock::now() - start; })
            .spawn();
    }

    CeriaServer& ceria_;
    Flood flood_;
    std::list<Urgent> tasks_;
};

Row urgent_row(const Settings& settings, std::list<CeriaServer>& back_ends, const char* kind, Flood::Shape shape) {
    Row row{fmt::format("urgent tasks beside {} {} of {} us: 99th percentile of latency", shape.kernels(), kind,
                        long_kernel_us),
            back_ends.front().device().name,
            "ms",
            {}};
    for (CeriaServer& ceria : back_ends) {
        UrgentTasks problem(ceria, shape);
        const Contender contender{ceria.name(), &problem, 1, [&] { problem.run(); }};
        Cost cost = sample(contender);
        Series& series = row.series.emplace_back(Series{ceria.name(), {}});
        while (series.samples.size() < settings.repeats) {
            cost = sample(contender);
            series.samples.push_back(percentile(problem.latencies(), 0.99));
        }
        row.want_under(ceria.name(), 1.5, ceria.on_gpu());
        row.notes.push_back(fmt::format(
            "[{}] last took {:.3g} us a kernel, and a median of {:.3g} ms for {} urgent tasks", ceria.name(),
            microseconds(cost) / shape.kernels(), percentile(problem.latencies(), 0.5), problem.latencies().size()));
    }
    return row;
}

} // namespace

void race_urgent_tasks(const Settings& settings, std::list<CeriaServer>& back_ends, Rows& rows) {
    const std::size_t kernels = settings.size(2048, 32);
    rows.push_back(urgent_row(settings, back_ends, "chained narrow kernels", {.passes = kernels}));
    rows.push_back(urgent_row(settings, back_ends, "wide kernels",
                              {.pieces = 4, .items = settings.size(1 << 19, 1 << 10), .passes = kernels / 4}));
}

void race_spawners(const Settings& settings, std::list<CeriaServer>& back_ends, Rows& rows) {
    constexpr std::size_t threads = 8;
    const Flood::Shape shape{.buffers = threads, .pieces = settings.size(512, 8), .passes = settings.size(16, 2)};
    for (CeriaServer& ceria : back_ends) {
        Flood flood(ceria, shape);
        const Contender one = flood.spawned_by(ceria.name(), 1);
        const Contender many = flood.spawned_by(fmt::format("{}, {} threads", ceria.name(), threads), threads);
        const Contender bounded = ceria.with_deadlines(one);
        Row& row =
            rows.emplace_back(Row{fmt::format("{} tiny kernels on resident data", shape.kernels()), ceria.device().name,
                                  "us a task", race({one, many, bounded}, settings.repeats, microseconds)});
        row.want_as_fast(many.name, 1, one.name, ceria.on_gpu());
        row.want_at_most(bounded.name, deadline_allowance, one.name, ceria.on_gpu());
    }
}

} // namespace bench
