// Workloads that move so much data that the bus is the cost.

#include "Workloads.h"
#include "peers/CeriaOnDevice.h"
#include "peers/Cerium.h"
#include "peers/OpenCl.h"
#include "peers/ThreeQueues.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

constexpr std::size_t pieces = 32;

std::size_t piece_bytes(const Settings& settings) {
    return settings.size(8 << 20, 64 << 10);
}

/// Races the contenders for the time of a whole stream, and notes each one's rate.
Row stream_row(const Settings& settings, const CeriaOnDevice& ceria, std::string_view what,
               std::vector<Contender> contenders) {
    for (Contender& contender : contenders) contender.items = 1;
    const std::size_t bytes = pieces * piece_bytes(settings);
    Row row{fmt::format("{} MiB in and out as {} tasks, {}", bytes >> 20, pieces, what), ceria.device().name, "ms",
            race(contenders, settings.repeats, milliseconds)};

    std::string& rates = row.notes.emplace_back("as GB/s of both ways together, in the order above:");
    for (const Series& series : row.series) {
        rates += fmt::format(" {:.1f}", 2e-6 * static_cast<double>(bytes) / series.median());
    }
    return row;
}

double best_seconds(const std::function<void()>& action) {
    return std::min({cost_of(action).wall, cost_of(action).wall, cost_of(action).wall});
}

/// The rounds of `churn` that take as long as the copies. The kernel has a fixed cost too, so it takes a few tries.
std::uint32_t calibrate(ThreeQueues& queues) {
    constexpr double most_rounds = 1 << 16;
    constexpr int tries = 8;
    double copy = HUGE_VAL;
    double rounds = 8;
    for (int attempt = 0; attempt < tries; ++attempt) {
        // The bus is shared, and one slow moment would make the compute longer than the copies.
        copy = std::min(copy, best_seconds([&] { queues.copy_alone(); }));
        queues.set_rounds(static_cast<std::uint32_t>(rounds));
        const double scale = copy / best_seconds([&] { queues.compute(); });
        const double better = std::clamp(std::round(rounds * scale), 1.0, most_rounds);
        if (better == rounds || std::abs(scale - 1) < 0.01) break;
        rounds = better;
    }
    return static_cast<std::uint32_t>(rounds);
}

} // namespace

Rows ordinary_stream(const Settings& settings) {
    Transform problem(pieces, piece_bytes(settings));
    CeriaOnDevice ceria;
    const OpenCl opencl(ceria.device());

    Row row = stream_row(settings, ceria, "ordinary memory", {ceria.pieces(problem), ceriums_way(opencl, problem)});
    row.want_as_fast("Ceria", 3, ceriums_way_name, ceria.on_gpu());
    return {row};
}

Rows pinned_stream(const Settings& settings) {
    CeriaOnDevice ceria;
    Transform problem(pieces, piece_bytes(settings), ceria.manager().pinned_memory());
    OpenCl opencl(ceria.device());
    Transform by_hand(pieces, piece_bytes(settings), &opencl);
    ThreeQueues queues(opencl, by_hand, "transform");

    Row row = stream_row(settings, ceria, "pinned memory",
                         {ceria.pieces(problem), {"three queues by hand", &by_hand, 1, [&] { queues.run(); }}});
    row.want_as_fast("Ceria", 0.9, "three queues by hand", ceria.on_gpu());
    return {row};
}

Rows copy_and_compute(const Settings& settings) {
    CeriaOnDevice ceria;
    Transform problem(pieces, piece_bytes(settings), ceria.manager().pinned_memory());
    ceria::Config one_slot;
    one_slot.pipeline = false;
    CeriaOnDevice serial("Ceria, pipeline off", one_slot);
    Transform serial_problem(pieces, piece_bytes(settings), serial.manager().pinned_memory());
    OpenCl opencl(ceria.device());
    Transform by_hand(pieces, piece_bytes(settings), &opencl);
    ThreeQueues queues(opencl, by_hand, "churn");

    const std::uint32_t rounds = calibrate(queues);
    problem.rounds = serial_problem.rounds = rounds;
    const Contender copy{"copy alone by hand", &by_hand, 1, [&] { queues.copy_alone(); },
                         [&] { queues.set_rounds(0); }};
    const auto prepare = [&] {
        queues.set_rounds(rounds);
        queues.upload();
    };
    const Contender compute{"compute alone by hand",   &by_hand, 1,
                            [&] { queues.compute(); }, prepare,  [&] { queues.download(); }};
    const Contender both{"both by hand", &by_hand, 1, [&] { queues.run(); }, [&] { queues.set_rounds(rounds); }};

    Row row = stream_row(
        settings, ceria, fmt::format("pinned memory, with compute as long as the copies ({} rounds)", rounds),
        {ceria.pieces(problem, Kernel::churn), serial.pieces(serial_problem, Kernel::churn), copy, compute, both});
    row.want_at_most("Ceria", 1.15, copy.name, ceria.on_gpu());
    row.want_at_most("Ceria", 1.15, compute.name, ceria.on_gpu());
    return {row};
}

} // namespace bench
