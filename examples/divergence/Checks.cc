#include "Checks.h"

#include <fmt/core.h>

#include <stdexcept>

namespace divergence {

void check_turns(const Outcomes& outcomes, Form form, bool descending) {
    bool stalled = false;
    for (std::uint32_t turn = 0; turn < players; ++turn) {
        const std::uint32_t item = descending ? players - 1 - turn : turn;
        const Outcome outcome = outcomes[item];
        const bool right = outcome.ticket == 0 ? outcome.gave_up != 0 && form != ActBetweenBarriers
                                               : outcome.ticket == turn + 1 && !stalled;
        if (!right) {
            throw std::runtime_error(fmt::format("wrong: in {}, item {} has turn {} but got ticket {}",
                                                 form_names[form], item, turn + 1, outcome.ticket));
        }
        stalled = outcome.ticket == 0;
    }
}

void check_branches(const Branches& branches, Branching branching) {
    constexpr std::uint32_t stride = 16 * branch_group + branch_group + 1; // It changes both the group and the lane.
    const auto results = branches.results();
    for (std::uint32_t item = 0; item < results.size(); item += stride) {
        const std::uint32_t path = item / branching.run % branching.paths;
        std::uint32_t x = item;
        for (std::uint32_t step = 0; step < branching.steps; ++step) {
            x ^= x >> (9 + path);
            x *= 0x9e3779b1 + 2 * path;
            x += step;
        }
        if (results[item] != x) {
            throw std::runtime_error(
                fmt::format("wrong: item {} on branch {} gave {}, not {}", item, path, results[item], x));
        }
    }
}

} // namespace divergence
