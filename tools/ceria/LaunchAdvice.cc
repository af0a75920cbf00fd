// Advice on launches that a run could have done without.

#include "Adviser.h"
#include "Commands.h"
#include "Format.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <utility>

namespace tool {

namespace {

void advise_on_fusion(Adviser& adviser) {
    constexpr std::uint64_t least_launches = 16;
    const Manager& manager = adviser.manager;
    const Commands commands(manager);
    std::map<std::pair<std::size_t, Text>, std::uint64_t> launches;
    for (const Span& span : manager.spans) {
        if (span.why_not_fused != 0 && span.tasks.count != 0 && span.own < short_launch)
            ++launches[{commands.index_of(manager[span.tasks].front()), span.why_not_fused}];
    }
    Ranking ranking;
    for (const auto& [key, count] : launches) {
        if (count < least_launches) continue;
        const Commands::Command& command = commands[key.first];
        ranking.emplace(count, fmt::format("{} did not fuse: {} could have joined others, but {}.",
                                           adviser.describe(command.name, command.place),
                                           count_text(count, "short launch"), printable(adviser.trace[key.second])));
    }
    adviser.give(ranking);
}

/// Reductions that go well share their folds, and then take at most one for each launch and `reduce` argument.
void advise_on_folds(Adviser& adviser) {
    const Manager& manager = adviser.manager;
    const auto folds = adviser.causes.by_site([](const Causes::Total& total) {
        return total.work == Cause::Work::launch && total.range == Cause::Range::reduction;
    });
    if (folds.empty()) return;
    std::map<Site, std::uint64_t> launches;
    for (const Span& span : manager.spans) {
        if (span.kind != Span::Kind::kernel) continue;
        std::set<Site> sites;
        for (const TaskId id : manager[span.tasks]) sites.insert(Site::of(manager.task(id)));
        for (const Site site : sites) ++launches[site];
    }
    Ranking ranking;
    for (const auto& [site, total] : folds) {
        if (!adviser.weighs(total) || total.count <= 2 * launches[site] * total.arguments.size()) continue;
        ranking.emplace(
            total.cost(),
            fmt::format("{}: folding the private copies of `reduce` took {}, where the tasks themselves took "
                        "{}. Only tasks that reduce to one range in a row share a fold. Where they add to "
                        "many ranges, `commute` needs no private copy and no fold.",
                        adviser.describe(total.arguments, site), count_text(total.count, "launch"),
                        count_text(launches[site])));
    }
    adviser.give(ranking);
}

} // namespace

void advise_on_launches(Adviser& adviser) {
    advise_on_fusion(adviser);
    advise_on_folds(adviser);
}

} // namespace tool
