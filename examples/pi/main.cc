// Estimates pi from the share of random points in a square that fall in a quarter circle.

#include "Sampler.h"

#include <Random123/philox.h>
#include <common/Console.h>
#include <common/Program.h>
#include <common/Progress.h>
#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace pi {
namespace {

constexpr std::uint64_t max_samples = 1'000'000'000'000'000;
constexpr double max_deviations = 5;

/// The reference: a point at a time, with no task, and with the circle's equation in 128 bits.
std::uint64_t count_in_a_loop(const Experiment& experiment) {
    __extension__ using Wide = unsigned __int128;
    const auto low = [](std::uint64_t number) { return static_cast<std::uint32_t>(number); };

    std::atomic<std::uint64_t> done = 0;
    const example::Progress progress("verifying", experiment.samples, [&] { return done.load(); });
    std::uint64_t hits = 0;
    for (std::uint64_t point = 0; point < experiment.samples; ++point) {
        const auto words = r123::Philox4x32{}({{low(point / 2), low(point / 2 >> 32), 0, 0}},
                                              {{low(experiment.seed), low(experiment.seed >> 32)}});
        const Wide x = words[point % 2 * 2] | 1;
        const Wide y = words[point % 2 * 2 + 1] | 1;
        hits += x * x + y * y < Wide{1} << 64;
        done.store(point, std::memory_order_relaxed);
    }
    return hits;
}

std::uint64_t count_in_tasks(const Sampler& sampler, const Experiment& experiment, const ceria::TaskManager& manager) {
    const example::Progress progress("sampling", experiment.tasks(), manager);
    return sampler.count_hits(experiment);
}

void estimate(example::Session& session, const Experiment& experiment) {
    const Sampler sampler(session.manager(), session.where());
    session.warm_up();
    const example::Stopwatch stopwatch;
    const std::uint64_t hits = count_in_tasks(sampler, experiment, session.manager());
    const double seconds = stopwatch.seconds();

    // The hits are binomial, with a chance of pi / 4.
    const auto samples = static_cast<double>(experiment.samples);
    const double value = 4 * static_cast<double>(hits) / samples;
    const double deviation = std::sqrt(std::numbers::pi * (4 - std::numbers::pi) / samples);
    const double deviations = (value - std::numbers::pi) / deviation;
    example::print(fmt::format("samples   {}\nhits      {}\nestimate  {:.10f}\nerror     {:+.2f} standard deviations "
                               "of {:.2e}\n",
                               experiment.samples, hits, value, deviations, deviation));
    session.report(fmt::format("drew {} samples", experiment.samples), seconds);

    if (session.verify()) {
        const std::uint64_t expected = count_in_a_loop(experiment);
        if (hits != expected) throw std::runtime_error(fmt::format("wrong: a plain loop counts {} hits", expected));
        example::say("verified against a plain loop");
    }
    if (std::abs(deviations) > max_deviations) {
        throw std::runtime_error(fmt::format("the estimate is over {} standard deviations from pi", max_deviations));
    }
}

} // namespace
} // namespace pi

int main(int argc, char** argv) {
    pi::Experiment experiment;
    example::Program program("pi", "Estimates pi from random points. It fails if the estimate is more than five "
                                   "standard deviations off.");
    program.add_verify("a plain loop on one core");
    program.add_integer("--seed", experiment.seed, 0, UINT64_MAX, "The generator's key");
    program.add_integer("--samples", experiment.samples, 1, pi::max_samples, "The points to draw, such as 1e9");
    program.add_integer("--task-size", experiment.task_size, 1, pi::max_task_size,
                        "The points that one task draws. It changes no result.");
    return program.run(argc, argv, [&](example::Session& session) {
        pi::estimate(session, experiment);
        return 0;
    });
}
