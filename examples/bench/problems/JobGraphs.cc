#include "problems/JobGraphs.h"

#include "problems/Arrays.h"

#include <algorithm>
#include <functional>
#include <random>
#include <utility>

namespace bench::graphs {
namespace {

using Kind = JobKernel::Kind;
/// Gives the job with that index, but for its parts.
using JobAt = std::function<Job(std::size_t)>;

constexpr std::size_t blend_kernels = 8;
constexpr std::size_t small_group = 64;
constexpr std::size_t tile_words = Job::tile_side * Job::tile_side;
constexpr std::size_t most_groups = 8; ///< Of a reduction.

/// Draws the same numbers in every run.
class Dice {
public:
    std::size_t below(std::size_t limit) { return engine_() % limit; }
    std::size_t between(std::size_t least, std::size_t most) { return least + below(most - least + 1); }

private:
    std::mt19937 engine_{7}; // NOLINT(cert-msc32-c, cert-msc51-cpp)
};

std::size_t in_whole_groups(std::size_t words) {
    return (words + small_group - 1) / small_group * small_group;
}

// Single jobs.

Job blend(std::size_t variant, std::size_t words) {
    return {{Kind::blend, static_cast<unsigned>(variant % blend_kernels)},
            static_cast<std::uint32_t>(words),
            words,
            {in_whole_groups(words)},
            {words % local_items == 0 ? local_items : small_group}};
}

Job one_group() {
    return blend(0, local_items);
}

/// Any of the kernels, on one to four times `unit` words.
Job any_blend(Dice& dice, std::size_t unit) {
    const std::size_t variant = dice.below(blend_kernels);
    return blend(variant, unit * dice.between(1, 4));
}

Job on_square(Kind kind, std::size_t argument, std::size_t side) {
    return {{kind}, static_cast<std::uint32_t>(argument), side * side, {side, side}, {Job::tile_side, Job::tile_side}};
}

Job relax(std::size_t sweeps) {
    return on_square(Kind::relax, sweeps, Job::tile_side);
}

Job multiply(std::size_t side) {
    return on_square(Kind::multiply, side, side);
}

Job any_spread(Dice& dice) {
    const std::size_t words = Job::group_items * dice.between(1, most_groups);
    return {{Kind::spread}, static_cast<std::uint32_t>(dice.between(30, 120)), words, {words}, {Job::group_items}};
}

// The ways in which jobs depend on each other.

/// Each job has an output of its own, and all read the same two inputs.
JobGraph independent(std::string name, std::size_t jobs, std::size_t input_words, const JobAt& job_at) {
    JobGraph graph{std::move(name)};
    graph.add_parts(2, input_words);
    for (std::size_t index = 0; index < jobs; ++index) {
        const Job job = job_at(index);
        graph.add_parts(1, in_whole_groups(job.words));
        graph.add(job, index + 2, 0, 1);
    }
    return graph;
}

/// Three parts take turns as the output, and the other two are the inputs.
JobGraph rotating(std::string name, std::size_t jobs, const JobAt& job_at) {
    JobGraph graph{std::move(name)};
    graph.add_parts(3, job_at(0).words);
    for (std::size_t index = 0; index < jobs; ++index)
        graph.add(job_at(index), index % 3, (index + 1) % 3, (index + 2) % 3);
    return graph;
}

/// The first row and column of parts are only read.
JobGraph grid(std::string name, std::size_t side, const Job& job) {
    JobGraph graph{std::move(name)};
    const std::size_t width = side + 1;
    graph.add_parts(width * width, job.words);
    for (std::size_t part = width; part < width * width; ++part) {
        if (part % width != 0) graph.add(job, part, part - 1, part - width);
    }
    return graph;
}

JobGraph drawn(std::string name, std::size_t jobs, std::size_t parts, std::size_t part_words,
               const std::function<Job(Dice&)>& draw_job) {
    JobGraph graph{std::move(name)};
    graph.add_parts(parts, part_words);
    Dice dice;
    for (std::size_t index = 0; index < jobs; ++index) {
        const std::size_t output = dice.below(parts);
        const std::size_t left = (output + dice.between(1, parts - 1)) % parts;
        const std::size_t right = (output + dice.between(1, parts - 1)) % parts;
        graph.add(draw_job(dice), output, left, right);
    }
    return graph;
}

} // namespace

JobGraph uniform(const Settings& settings) {
    return independent("uniform", settings.size(8192, 64), local_items, [](std::size_t) { return one_group(); });
}

JobGraph ragged(const Settings& settings) {
    constexpr std::size_t most_words = 16384;
    Dice dice;
    return independent("ragged", settings.size(4096, 64), most_words, [&](std::size_t) {
        const std::size_t range = small_group << dice.between(0, 8);
        return blend(0, std::min(small_group + dice.below(range), most_words));
    });
}

JobGraph mixed(const Settings& settings) {
    Dice dice;
    return independent("mixed", settings.size(8192, 64), local_items,
                       [&](std::size_t) { return any_blend(dice, small_group); });
}

JobGraph chain(const Settings& settings) {
    JobGraph graph{"chain"};
    graph.add_parts(3, local_items);
    for (std::size_t index = 0; index < settings.size(4096, 64); ++index) graph.add(blend(index, local_items), 2, 0, 1);
    return graph;
}

JobGraph deep(const Settings& settings) {
    return rotating("deep", settings.size(4096, 64), [](std::size_t index) { return blend(index, 32 * local_items); });
}

JobGraph stencil(const Settings& settings) {
    constexpr std::size_t cells = 16;
    JobGraph graph{"stencil"};
    graph.add_parts(2 * cells, local_items);
    for (std::size_t step = 0; step < settings.size(512, 4); ++step) {
        const std::size_t now = step % 2 * cells;
        const std::size_t before = cells - now;
        for (std::size_t cell = 0; cell < cells; ++cell)
            graph.add(one_group(), now + cell, before + (cell + cells - 1) % cells, before + (cell + 1) % cells);
    }
    return graph;
}

JobGraph wavefront(const Settings& settings) {
    return grid("wavefront", settings.size(64, 8), one_group());
}

JobGraph random(const Settings& settings) {
    return drawn("random", settings.size(8192, 64), settings.size(256, 16), 4 * local_items,
                 [](Dice& dice) { return any_blend(dice, local_items); });
}

JobGraph tiled_wavefront(const Settings& settings) {
    return grid("tiled wavefront", settings.size(32, 4), relax(400));
}

JobGraph reduction_tree(const Settings& settings) {
    // Part n has the children 2n + 1 and 2n + 2. The lowest level is only read.
    const std::size_t jobs = settings.size(1023, 15);
    JobGraph graph{"reduction tree"};
    graph.add_parts(2 * jobs + 1, most_groups * Job::group_items);
    Dice dice;
    for (std::size_t part = jobs; part-- != 0;) graph.add(any_spread(dice), part, 2 * part + 1, 2 * part + 2);
    return graph;
}

JobGraph medley(const Settings& settings) {
    constexpr std::size_t most_tiles = 10; // Along a matrix's side.
    return drawn("medley", settings.size(1024, 32), settings.size(128, 16), most_tiles * most_tiles * tile_words,
                 [](Dice& dice) {
                     switch (dice.below(3)) {
                     case 0: return relax(dice.between(200, 800));
                     case 1: return any_spread(dice);
                     default: return multiply(Job::tile_side * dice.between(4, most_tiles));
                     }
                 });
}

JobGraph narrow(const Settings& settings, unsigned kernels) {
    constexpr std::size_t words = 1024;
    const auto steps = static_cast<std::uint32_t>(settings.size(50000, 100));
    return independent("narrow", kernels, words, [&](std::size_t index) {
        return Job{{Kind::iterate, static_cast<unsigned>(index)}, steps, words, {words}, {}};
    });
}

JobGraph large_products(const Settings& settings) {
    return rotating("matrix products", 6, [&](std::size_t) { return multiply(settings.size(1024, 64)); });
}

JobGraph large_passes(const Settings& settings) {
    return rotating("streaming passes", 16, [&](std::size_t) { return blend(0, settings.size(1 << 24, 1 << 14)); });
}

} // namespace bench::graphs
