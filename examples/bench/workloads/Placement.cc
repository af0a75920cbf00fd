// `ANY` against the CPU alone and the GPU alone. Every command has a kernel and a CPU twin.

#include "Process.h"
#include "Workloads.h"
#include "peers/Ways.h"
#include "problems/Arrays.h"
#include "problems/Hashes.h"

#include <fmt/core.h>

#include <algorithm>

namespace bench {
namespace {

// The serial and the wide work are sized to take about as long, on 16 cores and on a data-centre GPU.

/// Tasks of one work item, in a few more chains than there are cores.
Hashing serial_work(const Settings& settings) {
    return {settings.cores * 3 / 2, 1, settings.size(20, 2), 250'000};
}

/// Much arithmetic on little data. A device that is no GPU would take minutes over all the rounds.
Hashing wide_work(const Settings& settings, const Ways& ways) {
    return {settings.size(64, 4), settings.size(32 << 10, 1 << 10), 1, ways.on_gpu() ? 50'000U : 500U};
}

/// One pass over much data.
Hashing memory_work(const Settings& settings) {
    return {settings.size(128, 8), settings.size(1 << 20, 1 << 14), 1, 1};
}

/// Spawns the kinds of work evenly interleaved. Each kind is a command of its own.
void run(Way& way, const std::vector<Hashing>& kinds, Hashes& problem) {
    std::size_t turns = 0;
    for (const Hashing& kind : kinds) turns = std::max(turns, kind.pieces * kind.links);
    for (std::size_t turn = 0; turn < turns; ++turn) {
        for (std::size_t command = 0; command < kinds.size(); ++command) {
            const Hashing& kind = kinds[command];
            const std::size_t tasks = kind.pieces * kind.links;
            const std::size_t task = turn * tasks / turns;
            if (task == (turn + 1) * tasks / turns) continue;
            way.manager.create_task(command, ceria::inout(problem.piece(command, task % kind.pieces)), kind.rounds)
                .NDrange({kind.items}, {std::min(kind.items, local_items)})
                .set_cpu(way.where)
                .spawn();
        }
    }
    way.manager.wait_all();
}

Row placement_row(const Settings& settings, Ways& ways, const std::string& title, const std::vector<Hashing>& kinds) {
    Hashes problem(kinds);
    std::vector<Contender> contenders;
    for (Way& way : ways) {
        for (std::size_t command = 0; command < kinds.size(); ++command) {
            way.manager.gpu_register_task(command, own_executable().replace_filename("bench.cl"), "scramble");
            way.manager.register_task(command, scramble);
        }
        way.warm_up();
        contenders.push_back({way.name, &problem, 1, [&] { run(way, kinds, problem); }});
    }
    return ways.race(settings, title, contenders);
}

std::string chains(const Hashing& serial) {
    return fmt::format("{} chains of {} serial tasks", serial.pieces, serial.links);
}

std::string wide_tasks(const Hashing& wide) {
    return fmt::format("{} tasks of {} items and {} rounds", wide.pieces, wide.items, wide.rounds);
}

} // namespace

Rows place_serial(const Settings& settings) {
    Ways ways(Ways::Set::without_one_core);
    const Hashing serial = serial_work(settings);
    return {placement_row(settings, ways, chains(serial), {serial})};
}

Rows place_memory_bound(const Settings& settings) {
    Ways ways(Ways::Set::without_one_core);
    const Hashing pass = memory_work(settings);
    const std::size_t piece_bytes = pass.items * sizeof(std::uint32_t);
    return {placement_row(
        settings, ways, fmt::format("one pass over {} lent arrays of {} KiB", pass.pieces, piece_bytes >> 10), {pass})};
}

Rows place_wide(const Settings& settings) {
    Ways ways(Ways::Set::without_one_core);
    const Hashing wide = wide_work(settings, ways);
    return {placement_row(settings, ways, wide_tasks(wide), {wide})};
}

Rows place_mixed(const Settings& settings) {
    Ways ways(Ways::Set::without_one_core);
    const Hashing serial = serial_work(settings);
    const Hashing wide = wide_work(settings, ways);
    Row row = placement_row(settings, ways, chains(serial) + ", among " + wide_tasks(wide), {serial, wide});
    row.want_as_fast(on_any, 1, on_device, ways.on_gpu());
    row.want_as_fast(on_any, 1, on_all_cores, ways.on_gpu());
    return {row};
}

} // namespace bench
