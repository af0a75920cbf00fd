#include "graph/HostPlan.h"

#include "graph/Task.h"

#include <utility>

namespace ceria::detail {

void HostPlan::add(const Task& member, std::span<const std::uint32_t> predecessors) {
    steps_.push_back({&member.function->unshared(), static_cast<std::uint32_t>(accesses_.size()), 0, member.has_locals,
                      member.omits_locals});
    accesses_.insert(accesses_.end(), member.accesses.begin(), member.accesses.end());
    edges_.insert(edges_.end(), predecessors.begin(), predecessors.end());
    predecessor_counts_.push_back(static_cast<std::uint32_t>(predecessors.size()));
    if (!predecessors.empty()) return;
    if (sources_.size() >= most_at_first) {
        edges_.push_back(sources_[sources_.size() - most_at_first]);
        predecessor_counts_.back() = 1;
    }
    sources_.push_back(static_cast<std::uint32_t>(steps_.size() - 1));
}

void HostPlan::finish() {
    steps_.push_back({nullptr, static_cast<std::uint32_t>(accesses_.size()), 0, false, false});
    // Each `first_successor` starts at the end of its list, and comes down as the list is filled from the back.
    for (const std::uint32_t earlier : edges_) ++steps_[earlier].first_successor;
    for (std::size_t place = 1; place < steps_.size(); ++place)
        steps_[place].first_successor += steps_[place - 1].first_successor;
    std::vector<std::uint32_t> successors(edges_.size());
    for (auto place = static_cast<std::uint32_t>(predecessor_counts_.size()); place-- > 0;) {
        for (std::uint32_t left = predecessor_counts_[place]; left != 0; --left, edges_.pop_back())
            successors[--steps_[edges_.back()].first_successor] = place;
    }
    edges_ = std::move(successors);
}

} // namespace ceria::detail
