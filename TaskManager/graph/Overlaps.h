#pragma once

#include "graph/Task.h"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace ceria::detail {

/// Two ranges of one task that share bytes.
struct OverlappingPair {
    Access* earlier;
    Access* later;
};
/// In the order of their later ranges, and then of their earlier ones.
using Overlaps = boost::container::small_vector<OverlappingPair, 8>;

inline Overlaps find_overlaps(Task& task) {
    Overlaps pairs;
    Access* const first = task.accesses.data() + (task.has_params() ? 1 : 0);
    // A range that lies to one side of all before it needs no comparison with each.
    std::uintptr_t lowest = UINTPTR_MAX;
    std::uintptr_t highest = 0;
    for (Access& access : std::span(first, task.accesses.data() + task.accesses.size())) {
        if (!access.is_range() || access.bytes == 0) continue;
        const std::uintptr_t begin = access.begin();
        const std::uintptr_t end = access.end();
        for (Access* earlier = begin < highest && lowest < end ? first : &access; earlier != &access; ++earlier) {
            if (earlier->begin() < end && begin < earlier->end() && earlier->is_range() && earlier->bytes != 0 &&
                (!(earlier->has_gaps() || access.has_gaps()) || earlier->region().meets(access.region())))
                pairs.push_back({earlier, &access});
        }
        lowest = std::min(lowest, begin);
        highest = std::max(highest, end);
    }
    return pairs;
}

/// Settles how the ranges of a task that share bytes do so. Identical ones become
/// twins. Where one of a pair is written, the two alias unless either is a plain tile or box, or the input is taken as
/// a value. Then the input is copied. Throws `ArgumentError` for a pair that can do neither.
///
/// `function` is the command's, if it has one, wherever the task is set to run. So every worker sees the same.
void settle_overlaps(Task& task, const Overlaps& pairs, const Function* function);

/// The run from the first byte to the last of the ranges that alias the argument, directly or through others.
Region hull_of_aliases(const Task& task, std::size_t argument);

} // namespace ceria::detail
