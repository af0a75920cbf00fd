#include "schedule/Evictor.h"

#include <algorithm>
#include <tuple>

namespace ceria::detail {

namespace {

constexpr std::size_t never = SIZE_MAX;
/// Enough to keep all of a device's lists in flight.
constexpr std::uint64_t pipeline_bytes = 128 * MiB;

/// It goes by itself, when its tasks end.
bool is_passing(const Copy& copy) {
    return copy.segments == 0 || (copy.is_lent && copy.pins != 0 && copy.next_use == never);
}

} // namespace

Evictor::Outcome Evictor::evict(std::uint64_t needed, std::uint64_t budget, const RankedQueue<Task>& backlog,
                                Lookahead& later) {
    copies_.clear();
    bool has_loans = false;
    directory_.for_each_copy(device_, [&](Copy& copy) {
        copy.next_use = never;
        if (copy.may_be_evicted()) copies_.push_back(&copy);
        has_loans = has_loans || (copy.loans != 0 && !copy.is_foreign());
    });
    const std::uint64_t wanted =
        rank_copies(std::min(budget / 4, std::max(pipeline_bytes, 4 * needed)), backlog, later);

    std::uint64_t leaving = 0;
    for (const Copy* copy : copies_) leaving += is_passing(*copy) ? copy->allocation.bytes : 0;
    std::erase_if(copies_, [](const Copy* copy) { return is_passing(*copy); });
    const auto stays_longer = [](const Copy* a, const Copy* b) {
        return std::tie(a->next_use, b->used_at) < std::tie(b->next_use, a->used_at);
    };
    std::make_heap(copies_.begin(), copies_.end(), stays_longer);

    // Ranking costs as much for one small copy as for many.
    const std::uint64_t batch = copies_.size() > 1024 ? budget / 64 : 0;
    const std::uint64_t most = leaving + writer_.full_list_bytes();
    Outcome outcome{.has_only_loans = has_loans && copies_.empty() && leaving == 0};
    for (; !copies_.empty(); copies_.pop_back()) {
        Copy& copy = *copies_.front();
        if (leaving >= needed && (leaving >= std::max(wanted, batch) || copy.next_use < soon_)) break;
        outcome.is_partial = leaving >= needed && leaving >= most;
        if (outcome.is_partial) break;
        std::pop_heap(copies_.begin(), copies_.end(), stays_longer);
        leaving += copy.allocation.bytes;
        drop(copy);
        ++outcome.evicted;
        outcome.has_freed = outcome.has_freed || copy.pins == 0;
    }
    return outcome;
}

/// Sets the copies' `next_use` and `soon_`. Returns the bytes that the waiting tasks lack, up to `wanted`.
std::uint64_t Evictor::rank_copies(std::uint64_t wanted, const RankedQueue<Task>& backlog, Lookahead& later) {
    // Far enough to see a whole sweep over data many times the budget.
    const std::size_t horizon = 16 * copies_.size() + 256;
    std::size_t turn = 0;
    std::uint64_t lacking = 0;
    const auto look_at = [&](const Task& task) {
        if (lacking < wanted) soon_ = turn + 1;
        for (const Access& access : task.accesses) {
            for_each_segment(access, [&](const Segment& segment) {
                if (Directory::holder_on(segment, device_) == nullptr) lacking += segment.bytes();
                for (Copy* holder : segment.residence.holders) {
                    if (holder->device == device_) holder->next_use = std::min(holder->next_use, turn);
                }
            });
        }
        return ++turn < horizon;
    };
    if (!backlog.all_of(look_at)) return std::min(lacking, wanted);
    later.for_each_waiting([&](const Task& task) {
        const bool is_elsewhere = task.where.index != Where::any_index && task.where.index != device_;
        const bool is_in_backlog = task.node.device == device_ && task.node.stage == Node::Stage::queued;
        return is_elsewhere || is_in_backlog || look_at(task);
    });
    return std::min(lacking, wanted);
}

void Evictor::drop(Copy& copy) {
    for (Segment* segment : copy.memory->meeting(copy.region())) {
        const auto& holders = segment->residence.holders;
        if (std::find(holders.begin(), holders.end(), &copy) == holders.end()) continue;
        const auto is_here = [&](const Copy* holder) { return holder->device == device_; };
        const Residence& residence = segment->residence;
        if (residence.is_stale && residence.source == device_ && std::ranges::count_if(holders, is_here) == 1)
            writer_.fetch(*segment);
        directory_.remove_holder(*segment, copy);
    }
}

} // namespace ceria::detail
