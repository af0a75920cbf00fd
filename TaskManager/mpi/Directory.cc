#include "mpi/Directory.h"

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

namespace ceria::mpi::detail {

namespace {

Origin as_of(Directory::Moment now, const Origin& origin) {
    return origin.call <= now.sound ? Origin{} : origin;
}

} // namespace

Directory::Runs::iterator Directory::find(std::size_t at) {
    if (latest_->first == at) return latest_;
    if (latest_->first < at) {
        const auto next = std::next(latest_);
        if (next == runs_.end() || next->first > at) return latest_;
        if (next->first == at) return latest_ = next;
    }
    return latest_ = std::prev(runs_.upper_bound(at));
}

std::pair<Directory::Runs::iterator, Directory::Runs::iterator> Directory::cover(std::size_t begin, std::size_t end) {
    auto first = find(begin);
    if (first->first != begin) first = runs_.emplace_hint(std::next(first), begin, first->second);
    auto last = std::next(first);
    while (last != runs_.end() && last->first < end) ++last;
    if (last == runs_.end() || last->first != end) last = runs_.emplace_hint(last, end, std::prev(last)->second);
    latest_ = last;
    return {first, last};
}

void Directory::write(std::size_t begin, std::size_t end, Moment now) {
    const auto [first, last] = cover(begin, end);
    Run& run = first->second;
    run.origin = {now.call, 0};
    run.readers.clear();
    for (auto joined = std::next(first); joined != last; joined = runs_.erase(joined))
        run.takes_room = run.takes_room || joined->second.takes_room;
}

void Directory::amend(std::size_t begin, std::size_t end, Moment now) {
    for (auto [entry, last] = cover(begin, end); entry != last; ++entry) {
        Run& run = entry->second;
        const Origin before = as_of(now, run.origin);
        run.origin = {now.call, boost::hash_value(std::pair(before.call, before.lineage))};
        run.readers.clear();
    }
}

boost::container::small_vector<Directory::Stale, 1> Directory::stale(std::size_t begin, std::size_t end, int reader,
                                                                     Moment now) {
    boost::container::small_vector<Stale, 1> found;
    for (auto entry = find(begin); begin < end;) {
        const Run& run = entry->second;
        const std::size_t next = ++entry == runs_.end() ? end : std::min(end, entry->first);
        if (run.origin.call != 0 && !run.readers.has(reader)) {
            const Origin origin = as_of(now, run.origin);
            const std::optional<int> source = run.readers.next_source();
            if (found.empty() || found.back().end != begin || found.back().origin != origin ||
                found.back().source != source)
                found.push_back({begin, next, origin, source});
            found.back().end = next;
        }
        begin = next;
    }
    return found;
}

void Directory::copy(std::size_t begin, std::size_t end, int reader, bool is_here) {
    for (auto [entry, last] = cover(begin, end); entry != last; ++entry) {
        Run& run = entry->second;
        run.readers.add(reader);
        run.takes_room = run.takes_room || is_here;
    }
}

bool Directory::forget(std::size_t begin, std::size_t end) {
    bool took_room = false;
    for (auto [entry, last] = cover(begin, end); entry != last; ++entry) {
        entry->second.readers.clear();
        took_room = std::exchange(entry->second.takes_room, false) || took_room;
    }
    return took_room;
}

} // namespace ceria::mpi::detail
