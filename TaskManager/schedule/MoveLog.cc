#include "schedule/MoveLog.h"

#include <utility>

namespace ceria::detail {

namespace {

/// Looking at this many costs about as much as the driver takes for a move.
constexpr std::size_t most_near = 1024;

} // namespace

template <class Visit>
bool MoveLog::for_each_near(const Region& region, Visit visit) {
    std::size_t near = 0;
    const auto is_too_many = [&](std::size_t place) {
        visit(moves_[place]);
        return ++near > most_near;
    };
    has_given_up_ = has_given_up_ || index_.find(region.hull(), is_too_many) != nullptr;
    return !has_given_up_;
}

void MoveLog::add(const Region& region, CommandIndex command) {
    if (std::exchange(list_, commands_.list().number) != commands_.list().number) {
        has_given_up_ = false;
        moves_.clear();
        index_ = {};
    }
    bool is_new = true;
    const auto merge = [&](Moved& earlier) {
        if (earlier.region != region) return;
        earlier.command = commands_.order(earlier.command, command);
        is_new = false;
    };
    if (!for_each_near(region, merge) || !is_new) return;
    index_.insert(region.hull(), moves_.size(), moves_.size());
    moves_.push_back({region, command});
}

bool MoveLog::follow(const Region& region) {
    return for_each_near(region, [&](const Moved& moved) {
        if (moved.region.meets(region)) commands_.follow(moved.command);
    });
}

} // namespace ceria::detail
