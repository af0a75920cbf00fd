#include "Sampler.h"

#include <Random123/philox.h>
#include <ceria/ceria.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>

namespace pi {
namespace {

enum Command { CountHits };

constexpr std::uint32_t group_items = 256;
constexpr std::uint32_t group_pairs = 128 * group_items;

constexpr bool inside(std::uint32_t x, std::uint32_t y) {
    const std::uint64_t a = x | 1;
    const std::uint64_t b = y | 1;
    return a * a <= ~(b * b);
}

/// The counters that give `count` points from number `first` on.
constexpr std::uint64_t pairs_in(std::uint64_t first, std::uint64_t count) {
    return (first % 2 + count + 1) / 2;
}

/// The kernel's twin. Each block has a `hits` of its own, so it needs no atomic.
void count_on_cpu(const ceria::Block& block, std::uint64_t seed, std::uint64_t first, std::uint32_t count,
                  std::uint64_t& hits) {
    const philox4x32_key_t key{{static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32)}};
    const std::uint64_t end = std::min<std::uint64_t>(block.end() / group_items * group_pairs, pairs_in(first, count));
    std::uint64_t mine = 0;
    for (std::uint64_t pair = block.begin() / group_items * group_pairs; pair < end; ++pair) {
        const std::uint64_t number = first / 2 + pair;
        const philox4x32_ctr_t counter{{static_cast<std::uint32_t>(number), static_cast<std::uint32_t>(number >> 32)}};
        const auto words = philox4x32(counter, key);
        const std::uint64_t point = 2 * pair - first % 2;
        if (point < count) mine += inside(words[0], words[1]);
        if (point + 1 < count) mine += inside(words[2], words[3]);
    }
    hits += mine;
}

} // namespace

Sampler::Sampler(ceria::TaskManager& manager, ceria::Where where) : manager_(manager), where_(where) {
    // The kernel includes <Random123/philox.h>, which the build copies beside the program.
    manager.gpu_register_task(CountHits, "pi.cl", "count_hits",
                              fmt::format("-DGROUP_ITEMS={}u -DGROUP_PAIRS={}u", group_items, group_pairs));
    manager.register_task(CountHits, count_on_cpu);
}

std::uint64_t Sampler::count_hits(const Experiment& experiment) const {
    std::uint64_t hits = 0;
    ceria::TaskGroup tasks(manager_);
    for (std::uint64_t first = 0; first < experiment.samples; first += experiment.task_size) {
        const std::uint64_t count = std::min(experiment.task_size, experiment.samples - first);
        const std::uint64_t groups = (pairs_in(first, count) + group_pairs - 1) / group_pairs;
        tasks.create_task(CountHits, experiment.seed, first, count, ceria::reduce(hits, std::plus{}, 0))
            .NDrange({groups * group_items}, {group_items})
            .set_cpu(where_)
            .spawn();
    }
    tasks.wait();
    return hits;
}

} // namespace pi
