#include "graph/FailureTrails.h"

#include <boost/icl/interval_map.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

namespace ceria::detail {

namespace {

using Run = boost::icl::right_open_interval<std::uintptr_t>;
using TrailsByByte = boost::icl::interval_map<std::uintptr_t, Trail, boost::icl::partial_absorber, std::less,
                                              boost::icl::inplace_identity, boost::icl::inplace_identity, Run>;

Run run_of(const Region& row) {
    return {row.begin, row.end()};
}

/// The parts of `run` that have a trail.
std::vector<std::pair<Run, Trail>> trails_within(const TrailsByByte& trails, const Run& run) {
    std::vector<std::pair<Run, Trail>> parts;
    for (auto [part, end] = trails.equal_range(run); part != end; ++part)
        parts.emplace_back(part->first & run, part->second);
    return parts;
}

} // namespace

struct FailureTrails::Bytes {
    TrailsByByte of_writer;
    TrailsByByte of_readers; ///< Since that writer.
};

FailureTrails::FailureTrails() = default;
FailureTrails::~FailureTrails() = default;

Trail FailureTrails::add(Link link) {
    prune_if_grown();
    return links_.emplace_hint(links_.end(), Trail{++last_}, std::move(link))->first;
}

Trail FailureTrails::extend(Trail before, const std::shared_ptr<Failure>& failure) {
    return add({failure, before});
}

Trail FailureTrails::join(Trail a, Trail b) {
    if (!is_live(a)) return is_live(b) ? b : Trail::none;
    if (a == b || !is_live(b)) return a;
    // Along a chain, the later one mostly has the earlier already.
    const auto [earlier, later] = std::minmax(a, b);
    const Link& link = links_.at(later);
    return link.first == earlier || link.second == earlier ? later : add({{}, a, b});
}

Trail FailureTrails::pick_up(const SegmentMap& memory, const Region& region, bool writes) {
    const auto known = bytes_.find(&memory);
    if (known == bytes_.end()) return Trail::none;
    std::vector<Trail> found;
    const auto look_in = [&](const TrailsByByte& trails) {
        for (const auto& [run, trail] : trails_within(trails, run_of(region))) {
            if (region.meets({run.lower(), run.upper() - run.lower()})) found.push_back(trail);
        }
    };
    look_in(known->second->of_writer);
    if (writes) look_in(known->second->of_readers);
    std::ranges::sort(found);
    Trail all = Trail::none;
    for (const Trail trail : found) all = join(all, trail);
    return all;
}

void FailureTrails::leave(const SegmentMap& memory, const Region& region, bool writes, Trail trail) {
    for (std::size_t row = 0; row < region.rows; ++row) {
        prune_if_grown();
        std::unique_ptr<Bytes>& bytes = bytes_[&memory];
        if (!bytes) bytes = std::make_unique<Bytes>();
        const Run run = run_of(region.row(row));
        if (writes) {
            bytes->of_writer.set({run, trail});
            bytes->of_readers.erase(run);
            continue;
        }
        const std::vector<std::pair<Run, Trail>> others = trails_within(bytes->of_readers, run);
        bytes->of_readers.set({run, trail});
        for (const auto& [part, other] : others) {
            const Trail both = join(other, trail);
            bytes->of_readers.set({part, both});
        }
    }
}

void FailureTrails::forget(const SegmentMap& memory) {
    bytes_.erase(&memory);
}

FailureLog::Failures FailureTrails::take(Trail trail) {
    FailureLog::Failures failures;
    for (std::vector<Trail> pending{trail}; !pending.empty();) {
        const auto entry = links_.extract(pending.back());
        pending.pop_back();
        if (!entry) continue;
        const Link& link = entry.mapped();
        if (std::shared_ptr<Failure> failure = link.failure.lock()) failures.push_back(std::move(failure));
        pending.insert(pending.end(), {link.first, link.second});
    }
    if (links_.empty()) bytes_.clear();
    return failures;
}

/// One failure that the program never looks at must not keep all later ones here.
void FailureTrails::prune_if_grown() {
    if (steps_to_pruning_-- != 0) return;
    std::erase_if(links_, [this](const auto& entry) {
        const Link& link = entry.second;
        return link.failure.expired() && !is_live(link.first) && !is_live(link.second);
    });
    steps_to_pruning_ = links_.size() + bytes_.size();
    for (const auto& [memory, bytes] : bytes_) {
        for (TrailsByByte* trails : {&bytes->of_writer, &bytes->of_readers}) {
            boost::icl::erase_if([this](const auto& part) { return !is_live(part.second); }, *trails);
            steps_to_pruning_ += trails->iterative_size();
        }
    }
}

void TrailSet::add(const FailureTrails& trails, Trail trail, std::uint64_t epoch) {
    if (epochs_.size() >= prune_at_) {
        std::erase_if(epochs_, [&](const auto& entry) { return !trails.is_live(entry.first); });
        prune_at_ = 2 * epochs_.size();
    }
    std::uint64_t& earliest = epochs_.try_emplace(trail, epoch).first->second;
    earliest = std::min(earliest, epoch);
}

Trail TrailSet::take(FailureTrails& trails, std::uint64_t last_epoch) {
    Trail all = Trail::none;
    std::erase_if(epochs_, [&](const auto& entry) {
        if (entry.second <= last_epoch) all = trails.join(all, entry.first);
        return entry.second <= last_epoch;
    });
    return all;
}

} // namespace ceria::detail
