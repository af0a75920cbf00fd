#include "Commuting.h"

#include <algorithm>

namespace ceria::model {

bool keep_order(const Task& a, const Task& b) {
    for (const Use& mine : a.uses()) {
        for (const Use& theirs : b.uses()) {
            const bool may_swap = (!mine.writes && !theirs.writes) || (mine.commutes && theirs.commutes);
            if (!may_swap && mine.region.overlaps(theirs.region)) return true;
        }
    }
    return false;
}

std::vector<const Step*> order_of_row(std::span<const Step> row, const Trace& trace) {
    std::vector<const Step*> left;
    for (const Step& step : row) left.push_back(&step);
    std::vector<const Step*> order;
    while (!left.empty()) {
        auto next = left.begin();
        for (auto other = next + 1; other != left.end(); ++other) {
            const auto comes_first = [&](const Step* earlier) {
                return keep_order(std::get<Task>(earlier->action), std::get<Task>((*other)->action));
            };
            const bool is_sooner = trace[(*other)->id].place_of_failure < trace[(*next)->id].place_of_failure;
            if (is_sooner && std::none_of(left.begin(), other, comes_first)) next = other;
        }
        order.push_back(*next);
        left.erase(next);
    }
    return order;
}

} // namespace ceria::model
