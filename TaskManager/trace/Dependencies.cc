#include "trace/Dependencies.h"

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <iterator>
#include <tuple>

namespace ceria::detail::trace {

namespace {

template <class Ids>
void make_set(Ids& ids) {
    if (ids.size() < 2) return;
    std::sort(ids.begin(), ids.end());
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

template <class Ids>
void keep_latest(Ids& ids) {
    if (ids.size() > Dependencies::most_peers) ids.erase(ids.begin(), ids.end() - Dependencies::most_peers);
}

std::size_t hash_with(std::size_t seed, const Region& region) {
    boost::hash_combine(seed, std::tie(region.begin, region.width, region.rows));
    return seed;
}

bool has_no_peers(Batch::Use use) {
    return use == Batch::Use::write || use == Batch::Use::update;
}

} // namespace

std::span<const TaskId> Dependencies::add(TaskId task, TaskId parent, std::uint32_t site,
                                          std::span<const Batch::Touch> touches, std::span<const TaskId> awaited) {
    found_.assign(awaited.begin(), awaited.end());
    updates_.clear();
    std::size_t inputs = 0;
    for (const Batch::Touch& touch : touches) {
        if (touch.use == Batch::Use::read) inputs = hash_with(inputs, touch.region);
    }
    for (std::size_t i = 0; i < touches.size(); ++i) {
        const Visitor visitor{task, touches[i], hash_with(site, touches[i].region), inputs};
        Runs::iterator& hint = hints_[i % hints_.size()];
        for (std::size_t index = 0; index < touches[i].region.rows; ++index) {
            if (runs_.size() >= most_runs) forget_older_half();
            const Region row = touches[i].region.row(index);
            hint = visit(visitor, {parent, row.begin}, row.end(), hint);
        }
    }
    std::erase(found_, task);
    make_set(found_);
    if (updates_.empty()) return found_;
    std::erase_if(updates_, [&](const Update& update) { return std::ranges::binary_search(found_, update.earlier); });
    for (const Update& update : updates_) found_.push_back(update.earlier);
    make_set(found_);
    return found_;
}

/// Enters the task in every run from `key` to `end`, and returns the last.
Dependencies::Runs::iterator Dependencies::visit(const Visitor& visitor, Key key, std::uintptr_t end,
                                                 Runs::iterator hint) {
    const Batch::Use use = visitor.touch.use;
    if (hint != runs_.end() && hint->first != key) ++hint;
    if (hint != runs_.end() && hint->first == key && hint->second.end == end) {
        enter(hint->second, visitor);
        return hint;
    }

    auto next = cut_at(key);
    Runs::iterator first;
    Runs::iterator last;
    std::size_t covered = 0;
    for (Key at = key; at.second < end; ++covered) {
        if (next == runs_.end() || next->first != at) {
            const bool meets_next = next != runs_.end() && next->first < Key(at.first, end);
            next = runs_.emplace_hint(next, at, Run{meets_next ? next->first.second : end, use, {}, {}});
        } else if (next->second.end > end) {
            cut_at({at.first, end});
        }
        enter(next->second, visitor);
        at.second = next->second.end;
        if (covered == 0) first = next;
        last = next++;
    }
    return covered > (has_no_peers(use) ? 1 : most_covered) ? join(first, last) : last;
}

/// Returns the first run that starts at or after `key`, having cut one that lay across it.
Dependencies::Runs::iterator Dependencies::cut_at(Key key) {
    const auto after = runs_.lower_bound(key);
    if (after == runs_.begin()) return after;
    auto& [start, run] = *std::prev(after);
    if (start.first != key.first || run.end <= key.second) return after;
    const auto rest = runs_.emplace_hint(after, key, run);
    run.end = key.second;
    return rest;
}

void Dependencies::enter(Run& run, const Visitor& visitor) {
    const Batch::Use use = visitor.touch.use;
    const bool goes_on = use == Batch::Use::update && run.use == use && !run.latest.empty() &&
                         run.target == visitor.target && run.inputs != visitor.inputs;
    run.target = visitor.target;
    run.inputs = visitor.inputs;
    run.in_a_row = goes_on ? run.in_a_row + 1 : 1;
    if (has_no_peers(use) || use != run.use) {
        run.use = use;
        run.earlier = run.latest;
        run.latest.clear();
    }
    if (!goes_on) {
        found_.insert(found_.end(), run.earlier.begin(), run.earlier.end());
    } else if (updates_.empty() || updates_.back().argument != visitor.touch.argument ||
               updates_.back().earlier != run.earlier.back()) {
        updates_.push_back({run.earlier.back(), visitor.touch.argument, run.in_a_row});
    }
    run.latest.push_back(visitor.task);
    keep_latest(run.latest);
}

/// Makes one run of several that one task has just entered.
Dependencies::Runs::iterator Dependencies::join(Runs::iterator first, Runs::iterator last) {
    Run& whole = first->second;
    whole.end = last->second.end;
    const auto stop = std::next(last);
    for (auto part = std::next(first); part != stop; part = runs_.erase(part)) {
        whole.latest.insert(whole.latest.end(), part->second.latest.begin(), part->second.latest.end());
        whole.earlier.insert(whole.earlier.end(), part->second.earlier.begin(), part->second.earlier.end());
    }
    for (Tasks* tasks : {&whole.latest, &whole.earlier}) {
        make_set(*tasks);
        keep_latest(*tasks);
        tasks->shrink_to_fit();
    }
    forget_hints();
    return first;
}

void Dependencies::forget_older_half() {
    std::vector<TaskId> uses;
    uses.reserve(runs_.size());
    for (const auto& [key, run] : runs_) uses.push_back(run.latest.back());
    const auto middle = uses.begin() + std::ssize(uses) / 2;
    std::nth_element(uses.begin(), middle, uses.end());
    std::erase_if(runs_, [&](const auto& entry) { return entry.second.latest.back() <= *middle; });
    has_forgotten_ = true;
    forget_hints();
}

} // namespace ceria::detail::trace
