#include "gpu/ListCauses.h"

#include <boost/range/adaptor/reversed.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ceria::detail::trace {

/// Like tasks mostly have their ranges side by side, and then share one claim.
void ListCauses::claim(const Claim& claim) {
    const auto kind_of = [](const Claim& one) {
        return std::tuple(one.owner.site, one.owner.range, one.level, one.reads, one.writes);
    };
    if (last_claims_.size() <= claim.owner.argument) last_claims_.resize(claim.owner.argument + 1);
    std::size_t& after_last = last_claims_[claim.owner.argument];
    Claim* const last = after_last == 0 ? nullptr : &claims_[after_last - 1];
    if (last != nullptr && last->end == claim.begin && kind_of(*last) == kind_of(claim)) {
        last->end = claim.end;
        return;
    }
    claims_.push_back(claim);
    after_last = claims_.size();
}

void ListCauses::settle() {
    last_claims_.clear();
    if (!std::ranges::is_sorted(claims_, {}, &Claim::level)) std::ranges::stable_sort(claims_, {}, &Claim::level);
    // A later assignment replaces an earlier one, so the first reader is assigned last.
    for (const Claim& claim : boost::adaptors::reverse(claims_)) {
        if (claim.reads) readers_.assign(claim.begin, claim.end, claim.owner);
    }
    for (const Claim& claim : claims_) {
        if (claim.writes) writers_.assign(claim.begin, claim.end, claim.owner);
    }
}

const Batch::Owner* ListCauses::stand_in_at(DeviceAddress address) const {
    for (const Owners* owners : {&writers_, &readers_}) {
        const Owner* const owner = owners->at(address);
        if (owner != nullptr && owner->has_stand_in()) return owner;
    }
    return nullptr;
}

void ListCauses::update_tiles(Owners& tiles) const {
    constexpr std::size_t most_tiles = std::size_t{1} << 16U;
    if (tiles.size() > most_tiles) tiles.clear();
    for (const Claim& claim : claims_) {
        if (!claim.writes) continue;
        claim.owner.is_tile() ? tiles.assign(claim.begin, claim.end, claim.owner) : tiles.erase(claim.begin, claim.end);
    }
}

void ListCauses::add(Work work, std::string_view detail, std::span<const Share> shares, std::uint64_t bytes,
                     Clock::duration time) {
    double weight = 0;
    for (const Share& share : shares) weight += static_cast<double>(share.weight);
    counted_sites_.clear();
    // Each share is the step between two running totals, so that rounding loses no byte.
    double so_far = 0;
    std::uint64_t bytes_so_far = 0;
    for (const Share& share : shares) {
        Sum& sum = sum_of(work, detail, share.owner);
        if (std::ranges::find(counted_sites_, share.owner.site) == counted_sites_.end()) {
            counted_sites_.push_back(share.owner.site);
            ++sum.count;
        }
        so_far += static_cast<double>(share.weight);
        const auto total = static_cast<std::uint64_t>(std::llround(static_cast<double>(bytes) * (so_far / weight)));
        sum.bytes += total - std::exchange(bytes_so_far, total);
        sum.time += std::chrono::round<Clock::duration>(time * (static_cast<double>(share.weight) / weight));
    }
}

void ListCauses::add(Work work, std::string_view detail, const Owner& owner, std::uint64_t bytes) {
    Sum& sum = sum_of(work, detail, owner);
    ++sum.count;
    sum.bytes += bytes;
}

ListCauses::Sum& ListCauses::sum_of(Work work, std::string_view detail, const Owner& owner) {
    return sums_.try_emplace({work, owner.site, owner.argument, owner.range, detail}, Sum{owner}).first->second;
}

std::size_t ListCauses::move_to(Batch& batch, const Batch::Cause& model) {
    for (const auto& [key, sum] : sums_) {
        Batch::Cause& cause = batch.causes.emplace_back(model);
        cause.work = std::get<Work>(key);
        cause.detail = batch.keep(std::get<std::string_view>(key));
        cause.owner = sum.owner;
        cause.count = sum.count;
        cause.bytes = sum.bytes;
        cause.took = sum.time;
    }
    const std::size_t count = sums_.size();
    claims_.clear();
    readers_.clear();
    writers_.clear();
    sums_.clear();
    return count;
}

} // namespace ceria::detail::trace
