// Measures the weak scaling of heat_mpi against a halo exchange written by hand, and what a task and a transfer cost.

#include "Costs.h"
#include "HaloExchange.h"
#include "Team.h"
#include "common/Console.h"
#include "heat/Stencil.h"
#include "mpi/Ranks.h"
#include "mpi/heat_mpi/SpreadPlate.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

namespace {

using namespace bench;

struct Options {
    std::uint64_t width = 2048;
    std::uint64_t rows = 1024;
    std::uint64_t rounds = 5;
    std::uint64_t tasks = 500'000;
};

/// The time of a step and the bytes that all the ranks send for it.
struct Pace {
    double seconds = 0;
    double bytes = 0;
};

/// Ceria's, then that of the exchange by hand. They take turns, and must give the same plate.
std::pair<Pace, Pace> measure_heat(Team& team, const Options& options) {
    constexpr std::uint64_t steps = heat::steps_a_test;
    Cluster& cluster = team.cluster;
    heat::register_commands(team.manager);
    heat::SpreadPlate plate(cluster, ceria::CPU_ANY, {options.width, options.rows * cluster.size()}, 1);
    heat::HaloExchange exchange(team.comm, options.width, options.rows);

    const std::uint64_t sent_before = cluster.traffic().bytes_sent;
    bool is_same = true;
    std::vector<double> by_hand;
    const double seconds = median_of(options.rounds, [&] {
        float change = 0;
        by_hand.push_back(team.time([&] { change = exchange.run(steps); }));
        return team.time([&] { is_same = plate.settle({0, steps}).change == change && is_same; });
    });
    const std::uint64_t sent = cluster.traffic().bytes_sent - sent_before;

    for (int rank = 0; rank < cluster.size(); ++rank) {
        const std::vector<float> cells = cluster.gather(plate.cells().block(rank), rank);
        if (rank == cluster.rank()) is_same = is_same && std::ranges::equal(cells, exchange.cells());
    }
    if (team.combined(is_same ? 0 : 1, MPI_MAX) != 0) throw std::runtime_error("wrong: the two plates differ");

    const auto pace = [&](double round, std::uint64_t bytes) {
        const double all = team.combined(static_cast<double>(bytes), MPI_SUM);
        return Pace{round / steps, all / static_cast<double>(steps * options.rounds)};
    };
    return {pace(seconds, sent), pace(median(by_hand), exchange.bytes_sent())};
}

int run(Cluster& all, const Options& options) {
    if (all.rank() == 0) {
        example::print(fmt::format("heat, {} x {} cells and one worker a rank\n"
                                   "ranks  Ceria us/step  efficiency  by hand us/step  efficiency  ratio  "
                                   "Ceria bytes/step  by hand bytes/step\n",
                                   options.width, options.rows));
    }
    std::pair<Pace, Pace> alone;
    for (int ranks = 1; ranks < 2 * all.size(); ranks *= 2) {
        with_team(all, ranks, [&](Team& team) {
            const auto [ceria, by_hand] = measure_heat(team, options);
            if (ranks == 1) alone = {ceria, by_hand};
            team.print(fmt::format("{:5}  {:13.1f}  {:10.2f}  {:15.1f}  {:10.2f}  {:5.2f}  {:16.2f}  {:18.2f}",
                                   team.cluster.size(), ceria.seconds * 1e6, alone.first.seconds / ceria.seconds,
                                   by_hand.seconds * 1e6, alone.second.seconds / by_hand.seconds,
                                   ceria.seconds / by_hand.seconds, ceria.bytes, by_hand.bytes));
        });
    }
    if (all.size() == 1 || options.tasks == 0) return 0;
    with_team(all, 2, [&](Team& team) {
        measure_tasks(team, options.rounds, options.tasks);
        measure_transfers(team, options.rounds, 8, options.tasks / 1000 + 1);
        measure_transfers(team, options.rounds, std::size_t{64} << 20, options.tasks / 200'000 + 1);
        measure_small_blocks(team, options.rounds, options.tasks / 10 + 2);
        measure_late_message(team, options.rounds);
    });
    with_team(all, all.size(), [&](Team& team) { measure_many_readers(team, options.rounds); });
    return 0;
}

} // namespace

int main(int argc, char** argv) {
    Options options;
    example::Program program("bench_mpi",
                             "Times heat_mpi's steps and a halo exchange by hand, on 1, 2, 4 and so on of the "
                             "ranks that mpirun starts. Then it times tasks and transfers.");
    program.add_integer("--width", options.width, 3, 32768, "The cells in a row");
    program.add_integer("--rows", options.rows, 3, 32768, "The rows of each rank");
    program.add_integer("--rounds", options.rounds, 1, 1000,
                        "The rounds, whose median is printed; one of heat is 100 steps");
    program.add_integer("--tasks", options.tasks, 0, 1'000'000'000,
                        "The tasks in a round; 0 leaves them and the transfers out");
    return example::run_on_ranks(program, argc, argv, [&](example::Session& session, Cluster& all) {
        if (session.where() == ceria::GPU_ANY)
            throw example::Exit(2, "the exchange by hand runs on the CPU, so --on gpu has no peer");
        return run(all, options);
    });
}
