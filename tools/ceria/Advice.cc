#include "Advice.h"

#include "Adviser.h"
#include "Format.h"

#include <fmt/core.h>

#include <utility>

namespace tool {

Adviser::Adviser(const Trace& trace, const Manager& manager, const Causes& causes)
    : trace(trace), manager(manager), causes(causes) {
    for (const Span& span : manager.spans) {
        if (span.kind == Span::Kind::kernel) in_kernels += span.own;
    }
}

void Adviser::give(const Ranking& ranking) {
    constexpr std::size_t most_of_a_kind = 5;
    auto entry = ranking.begin();
    for (std::size_t i = 0; i < most_of_a_kind && entry != ranking.end(); ++i) advice.push_back(entry++->second);
}

std::string Adviser::describe(Text name, Text place) const {
    return printable(fmt::format("\"{}\" ({})", trace[name], trace[place]));
}

std::string Adviser::describe(const std::set<std::uint32_t>& arguments, Site site) const {
    if (arguments.empty()) return "A range of " + describe(site);
    return fmt::format("Argument{} {} of {}", arguments.size() == 1 ? "" : "s", list_text(arguments, " and "),
                       describe(site));
}

bool Adviser::weighs(const Causes::Total& total) const {
    // Setting up a run may take a few dozen, which no change would save.
    constexpr std::uint64_t least_commands = 64;
    return total.count >= least_commands && total.cost() >= in_kernels / 4;
}

std::vector<std::string> advise(const Trace& trace, const Manager& manager, const Causes& causes) {
    Adviser adviser(trace, manager, causes);
    advise_on_chains(adviser);
    if (!manager.devices.empty()) {
        advise_on_copies(adviser);
        advise_on_launches(adviser);
        advise_on_stalls(adviser);
    }
    return std::move(adviser.advice);
}

} // namespace tool
