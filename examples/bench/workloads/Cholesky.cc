// The cholesky example's tasks, from a matrix in host memory to its factor in host memory.

#include "Workloads.h"
#include "cholesky/HostBlas.h"
#include "cholesky/Tasks.h"
#include "peers/StarPu.h"
#include "peers/StarPuCholesky.h"
#include "peers/Ways.h"
#include "problems/PackedTiles.h"

#include <fmt/core.h>

namespace bench {
namespace {

std::string on_packed_tiles(const char* way) {
    return fmt::format("{}, packed tiles", way);
}

/// Ceria on the layout that StarPU gets.
Contender packed_contender(Way& way, const cholesky::Tiling& tiling, Factoring& problem, std::span<double> scratch) {
    const auto tiles = std::make_shared<PackedTiles>(tiling, problem, way.memory());
    const auto at = [tiles, side = tiling.tile](std::size_t row, std::size_t col) {
        return ceria::tile((*tiles)[PackedTiles::index_of(row, col)], side, 0, 0, side, side);
    };
    return tiles->converting({on_packed_tiles(way.name), &problem, 1, [&way, &tiling, at, scratch] {
                                  cholesky::factor(way.manager, way.where, tiling, at, scratch);
                              }});
}

/// Has each run also note its time outside the diagonal factors. Those are the same calls for every contender, and vary
/// by more than the contenders differ.
Contender noting_the_rest(Contender contender, std::deque<Series>& rests) {
    contender.run = [run = contender.run, &rest = rests.emplace_back(Series{contender.name, {}})] {
        const double before = cholesky::host::factoring_seconds();
        const double whole = cost_of(run).wall;
        rest.samples.push_back(milliseconds({.wall = whole - (cholesky::host::factoring_seconds() - before)}));
    };
    return contender;
}

void want_no_slower(Row& row, StarPuCholesky& starpu, bool applies) {
    row.want_at_most(on_packed_tiles(on_any), 1, starpu.on_any().name, applies);
    row.want_at_most(on_packed_tiles(on_device), 1, starpu.on_device().name, applies);
}

Rows cholesky_rows(const Settings& settings, Ways& ways, const cholesky::Tiling& tiling) {
    std::deque<Factoring> problems;
    std::deque<std::pmr::vector<double>> scratches;
    std::vector<Contender> contenders;
    std::vector<Contender> packed;
    for (Way& way : ways) {
        cholesky::register_commands(way.manager, way.where, tiling.tile);
        Factoring& problem = problems.emplace_back(tiling.size, way.memory());
        std::pmr::vector<double>& scratch = scratches.emplace_back(tiling.inverses(), way.memory());
        contenders.push_back({way.name, &problem, 1,
                              [&] { cholesky::factor(way.manager, way.where, tiling, problem.matrix(), scratch); }});
        if (way.where != ceria::CPU_ANY) packed.push_back(packed_contender(way, tiling, problem, scratch));
    }
    const auto starpu = StarPuCholesky::open(ways.device(), settings.cores, tiling, problems.back());
    std::deque<Series> rests;
    for (const Contender& contender : packed) contenders.push_back(noting_the_rest(contender, rests));
    if (starpu) {
        for (const Contender& contender : {starpu->on_any(), starpu->on_device()})
            contenders.push_back(noting_the_rest(contender, rests));
    }

    Row row = ways.race(settings, fmt::format("{0} x {0} doubles in tiles of {1}", tiling.size, tiling.tile),
                        std::move(contenders));
    row.notes.push_back(rates_of(row, tiling));
    row.notes.push_back(fmt::format("CPU workers always factor the diagonal tiles; OpenBLAS uses its routines for {}",
                                    cholesky::host::routines()));
    row.notes.push_back(starpu ? starpu->note() : no_starpu);
    if (!starpu) return {row};

    for (Series& rest : rests) rest.samples.erase(rest.samples.begin()); // The warm-up.
    Row rest{"the same runs, less their diagonal factors", row.place, row.unit, {rests.begin(), rests.end()}};
    want_no_slower(row, *starpu, ways.on_gpu());
    want_no_slower(rest, *starpu, ways.on_gpu());
    return {row, rest};
}

} // namespace

// A device that is no GPU would take many minutes over the full sizes.

Rows cholesky_ways(const Settings& settings) {
    Ways ways;
    const std::size_t tile = settings.size(ways.on_gpu() ? 512 : 128, 16);
    return cholesky_rows(settings, ways, {settings.size(8, 4) * tile, tile});
}

Rows large_cholesky(const Settings& settings) {
    Ways ways(Ways::Set::with_a_device);
    const std::size_t tile = settings.size(ways.on_gpu() ? 1024 : 128, 16);
    return cholesky_rows(settings, ways, {settings.size(10, 5) * tile, tile});
}

} // namespace bench
