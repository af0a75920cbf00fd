#pragma once

#include <cstdint>
#include <iterator>
#include <map>

namespace ceria::detail {

/// Makes a run start at the address, in a map of disjoint runs by their first bytes. Each `Run` has its `end`.
/// Returns the left half of the run that it has cut in two, or null if none had to be.
template <class Run>
Run* cut_run_at(std::map<std::uintptr_t, Run>& runs, std::uintptr_t address) {
    const auto after = runs.lower_bound(address);
    if (after == runs.begin() || std::prev(after)->second.end <= address) return nullptr;
    Run& left = std::prev(after)->second;
    runs.emplace_hint(after, address, left);
    left.end = address;
    return &left;
}

} // namespace ceria::detail
