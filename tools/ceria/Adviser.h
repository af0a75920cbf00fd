#pragma once

#include "Causes.h"
#include "Trace.h"

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tool {

/// Sharing a launch saves a few microseconds, which kernels longer than this would not notice.
inline constexpr Time short_launch = 200'000;

/// The advice of one kind, by how much is at stake.
using Ranking = std::multimap<std::uint64_t, std::string, std::greater<>>;

/// What all kinds of advice share: the run, the words for its parts, and the advice so far.
struct Adviser {
    Adviser(const Trace& trace, const Manager& manager, const Causes& causes);

    /// Takes the few with the most at stake.
    void give(const Ranking& ranking);

    /// As in `"add" (main.cc:31)`.
    [[nodiscard]] std::string describe(Text name, Text place) const;
    [[nodiscard]] std::string describe(Site site) const { return describe(causes.name_of(site), site.place); }
    /// As in `Arguments 5 and 6 of "add" (main.cc:31)`.
    [[nodiscard]] std::string describe(const std::set<std::uint32_t>& arguments, Site site) const;

    /// Whether there are enough of these commands of the driver's, and they cost enough, to be worth a change.
    [[nodiscard]] bool weighs(const Causes::Total& total) const;

    const Trace& trace;
    const Manager& manager;
    const Causes& causes;
    Time in_kernels = 0; ///< The time of all the tasks' launches.
    std::vector<std::string> advice;
};

// Each has a file of its own.
void advise_on_chains(Adviser& adviser);
void advise_on_copies(Adviser& adviser);
void advise_on_launches(Adviser& adviser);
void advise_on_stalls(Adviser& adviser);

} // namespace tool
