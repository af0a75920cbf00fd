// Whether a task's cost in time and memory stays flat as the tasks grow in number.

#include "Process.h"
#include "Workloads.h"
#include "problems/Graphs.h"

#include <ceria/ceria.h>
#include <fmt/core.h>

#include <future>
#include <stdexcept>

namespace bench {
namespace {

/// Tasks that all are in flight at once, because they follow a gate: a task that writes their data, and ends only
/// when the last of them is spawned. Each updates a cell of its own, and a reader also reads one that all share.
class Backlog final : public Problem {
public:
    Backlog(std::size_t tasks, bool readers) : readers_(readers), cells_(tasks + 1), expected_(tasks + 1) {
        number(expected_);
        update(expected_[0], 0);
        for (std::size_t i = 1; i <= tasks; ++i) update(expected_[i], readers ? expected_[0].value : i);
        if (readers) update(expected_[0], 1);
    }

    void reset() override { number(cells_); }
    [[nodiscard]] bool solved() const override { return cells_ == expected_; }

    Contender on(ceria::TaskManager& manager) {
        const std::size_t tasks = cells_.size() - 1;
        return {fmt::format("Ceria, {} {}", tasks, readers_ ? "readers" : "in flight"), this,
                static_cast<double>(tasks), [this, &manager] { run(manager); }};
    }

private:
    void run(ceria::TaskManager& manager) {
        std::promise<void> all_spawned; // An exception breaks it, which opens the gate too.
        const auto gate = [opened = all_spawned.get_future().share()](std::span<Cell> held) {
            opened.wait();
            update(held[0], 0);
        };
        manager.create_task(gate, ceria::inout(cells_.data(), readers_ ? 1 : cells_.size()))
            .set_cpu(ceria::IO_ANY)
            .spawn();

        const auto read = [](const Cell& shared, Cell& own) { update(own, shared.value); };
        for (std::size_t i = 1; i < cells_.size(); ++i) {
            if (readers_) {
                manager.create_task(read, ceria::in(cells_[0]), ceria::inout(cells_[i])).spawn();
            } else {
                manager.create_task([i](Cell& own) { update(own, i); }, ceria::inout(cells_[i])).spawn();
            }
        }
        if (readers_) manager.create_task([](Cell& shared) { update(shared, 1); }, ceria::inout(cells_[0])).spawn();
        all_spawned.set_value();
        manager.wait_all();
    }

    bool readers_;
    std::vector<Cell> cells_;
    std::vector<Cell> expected_;
};

ceria::Config with_workers(unsigned cores) {
    ceria::Config config;
    config.cpu_workers = cores;
    return config;
}

} // namespace

Rows scaling(const Settings& settings) {
    const std::size_t tasks = settings.size(10'000, 100);
    const auto row_of = [&](bool readers, const char* title) {
        Backlog few(tasks, readers);
        Backlog many(10 * tasks, readers);
        ceria::TaskManager manager(with_workers(settings.cores));
        Row row{title, cpu_name(settings.cores), "us a task",
                race({few.on(manager), many.on(manager)}, settings.repeats, microseconds)};
        row.want_at_most(row.series[1].name, 1.5, row.series[0].name);
        return row;
    };
    return {row_of(false, "ten times the tasks in flight"), row_of(true, "ten times the readers of one range")};
}

Rows long_run(const Settings& settings) {
    const std::size_t tasks = settings.size(10'000'000, 20'000);
    std::vector<Cell> cells(1 << 14);
    number(cells);
    std::vector<Cell> expected = cells;
    for (std::size_t task = 0; task < tasks; ++task) update(expected[task % cells.size()], task);

    ceria::TaskManager manager(with_workers(settings.cores));
    const Cost cost = cost_of([&] {
        for (std::size_t task = 0; task < tasks; ++task) {
            Cell& target = cells[task % cells.size()];
            manager.create_task([task](Cell& cell) { update(cell, task); }, ceria::inout(target)).spawn();
        }
        manager.wait_all();
    });
    if (cells != expected) throw std::runtime_error("Ceria gave a wrong result");

    Row row{fmt::format("{} tasks through one manager, with one wait at the end", tasks),
            cpu_name(settings.cores),
            "MiB",
            {{"Ceria", {peak_memory()}}}};
    row.want_under("Ceria", 200);
    row.notes.push_back(
        fmt::format("the peak resident size of a whole fresh process; the tasks took {:.2f} s", cost.wall));
    return {row};
}

} // namespace bench
