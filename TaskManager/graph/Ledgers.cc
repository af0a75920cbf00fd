#include "graph/Ledgers.h"

#include "graph/SegmentJoiner.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

/// Making an entry again costs a tenth of looking at so many.
constexpr std::size_t looks_to_an_entry = 1024;

} // namespace

void Ledgers::close(Space& space) {
    if (Copy* const home = std::exchange(space.home, nullptr)) space.writes.tell(space.memory, *home, copies_);
}

void Ledgers::close_all() {
    for (Space& space : spaces_) close(space);
}

void Ledgers::discard(Space& space) {
    space.home = nullptr;
    wide_read_.space = nullptr;
    if (space.ledger.weight() != 0) weight_ -= std::exchange(space.ledger, Ledger()).weight();
    std::erase(stale_, &space);
}

std::vector<Segment*> Ledgers::segments_under(Space& space, const Region& region) {
    SegmentMap& memory = space.memory;
    std::vector<Segment*> met = memory.meeting(region);
    if (met.size() <= many_rivals || !memory.is_due_for_joining(met.size())) return met;
    SegmentJoiner(memory, copies_).join_idle();
    return memory.meeting(region);
}

std::uint32_t Ledgers::add_entry(const Access& access) {
    Ledger& ledger = access.space->ledger;
    weight_ -= ledger.weight();
    const std::uint32_t index = ledger.add(access);
    weight_ += ledger.weight();
    // Those that overlap so much may all have ended.
    if (index == Ledger::none && access.space->last_express <= ended_) stale_.push_back(access.space);
    return index;
}

std::uint64_t Ledgers::follow_many(Space& space, std::uint32_t index, std::uint64_t own, CommandNumbers& commands) {
    const Ledger::Entry& entry = space.ledger[index];
    const auto look = [&](CommandNumbers& found) {
        if (entry.rivals.size() > many_rivals) count_looks(space, entry.rivals.size());
        return follow_uses(space.ledger, index, own, found);
    };
    if (entry.claim != Ledger::Claim::read) return look(commands);
    WideRead& read = wide_read_;
    if (read.space != &space || read.index != index || read.last_write != space.last_write) {
        read.space = &space;
        read.index = index;
        read.last_write = space.last_write;
        read.commands.clear();
        read.newest = look(read.commands);
        std::ranges::sort(read.commands);
        read.commands.erase(std::unique(read.commands.begin(), read.commands.end()), read.commands.end());
    }
    for (const CommandNumber command : read.commands) append_new(commands, command);
    return read.newest;
}

Task* Ledgers::follow(const Access& access, CommandNumbers& commands) {
    if (access.space->last_express <= ended_) return nullptr;
    Ledger& ledger = access.space->ledger;
    std::uint64_t latest = 0;
    const std::vector<std::uint32_t>& rivals = ledger.rivals_of(access.region(), Ledger::claim_of(access));
    // Finding one costs far more than a look at one that is known.
    if (rivals.size() > many_rivals) count_looks(*access.space, looks_to_an_entry / 16 * rivals.size());
    for (const std::uint32_t rival : rivals) {
        const Ledger::Use& use = ledger.latest(rival);
        append_commands(use, first_in_list_ - 1, commands);
        latest = std::max(latest, use.serial);
    }
    if (latest <= ended_) return nullptr;
    return *std::ranges::find_if(last_in_lists_, [&](const Task* last) { return last->node.serial >= latest; });
}

/// A program that has gone from many slices to the whole Buffer must not pay for the slices for ever.
void Ledgers::count_looks(Space& space, std::size_t looks) {
    if ((space.looks += looks) <= looks_to_an_entry * space.ledger.weight()) return;
    space.looks = 0;
    stale_.push_back(&space);
}

void Ledgers::tidy() {
    for (Space* space : std::exchange(stale_, {})) tidy(*space);
    if (weight_ > tidy_at_) tidy_all();
}

void Ledgers::tidy_all() {
    for (Space& space : spaces_) tidy(space);
    tidy_at_ = std::max(most_weight, 2 * weight_ + spaces_.size());
}

void Ledgers::tidy(Space& space) {
    if (space.ledger.weight() == 0) return;
    close(space);
    wide_read_.space = nullptr;
    weight_ -= space.ledger.weight();
    space.ledger.keep_after(ended_);
    weight_ += space.ledger.weight();
}

} // namespace ceria::detail
