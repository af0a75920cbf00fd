#include "graph/Waitlist.h"

#include "graph/Scope.h"
#include "graph/Task.h"
#include "support/Scramble.h"

#include <algorithm>

namespace ceria::detail {

namespace {

/// So few entries take about as much memory as their task does, so putting it off would save little.
constexpr std::size_t few_entries = 64;

bool adds_many_entries(const Task& task, Scope& scope) {
    std::size_t entries = 0;
    for (const Access& access : task.accesses) {
        const Segment* segment = access.is_ordered() ? scope.memory_of(access).from(access.begin()) : nullptr;
        for (; segment != nullptr && segment->begin < access.end() && entries <= few_entries; segment = segment->next) {
            const bool is_cut = segment->begin < access.begin() || access.end() < segment->end;
            entries += 1 + (access.writes || is_cut ? segment->readers.size() : 0);
        }
    }
    return entries > few_entries;
}

/// Whether their bytes order `later` after `earlier`.
bool must_follow(const Task& later, const Task& earlier) {
    if (later.parent != earlier.parent || later.node.serial <= earlier.node.serial) return false;
    return std::ranges::any_of(later.accesses, [&](const Access& a) {
        return a.is_ordered() && std::ranges::any_of(earlier.accesses, [&](const Access& b) {
                   return b.is_ordered() && (a.writes || b.writes) && a.region().meets(b.region());
               });
    });
}

const Task* put_off_predecessor(const Task& task, const Crowd& crowd) {
    const auto any = [](const Task*) { return true; };
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        Task* const* found = crowd.writes.find(access.region(), any, task.node.serial);
        if (found == nullptr && access.writes) found = crowd.reads.find(access.region(), any, task.node.serial);
        if (found != nullptr) return *found;
    }
    return nullptr;
}

} // namespace

bool Waitlist::lets_through(Task& task, Scope& scope) {
    Crowd& crowd = scope.crowd;
    const bool must_wait = holds_back(task, scope);
    if (must_wait == task.node.is_put_off) return !must_wait;

    task.node.is_put_off = must_wait;
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        RegionIndex<Task*>& index = access.writes ? crowd.writes : crowd.reads;
        must_wait ? index.insert(access.region(), task.node.serial, &task)
                  : index.erase(access.region(), task.node.serial);
    }
    if (must_wait) {
        ++size_;
    } else {
        --size_;
        wake_behind(task);
    }
    return !must_wait;
}

bool Waitlist::holds_back(Task& task, Scope& scope) {
    Crowd& crowd = scope.crowd;
    const Task* predecessor = put_off_predecessor(task, crowd);
    if (predecessor == nullptr) {
        if (crowd.entries <= most_entries || !adds_many_entries(task, scope)) return false;
        predecessor = pick_predecessor(task, scope);
    }
    if (predecessor != nullptr) {
        waiters_.emplace(predecessor, &task);
    } else if (crowd.extra_entries > most_entries) {
        crowd.ready.push_back(&task);
    } else {
        task.node.is_extra = true;
    }
    return !task.node.is_extra;
}

/// An unfinished task that this one must follow, or null. The pick is pseudo-random, so on average half of the others
/// end before it, whatever their order, and a task with n predecessors is looked at about log n times.
const Task* Waitlist::pick_predecessor(const Task& task, Scope& scope) {
    // Tasks in a row mostly have the same predecessors, and then only the first has to search.
    if (last_picked_ != nullptr && must_follow(task, *last_picked_)) return last_picked_;
    const Task* picked = nullptr;
    const auto offer = [&](const Task* other) {
        if (other == nullptr || other->node.serial == 0) return;
        if (picked == nullptr || scramble(other->node.serial) > scramble(picked->node.serial)) picked = other;
    };
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        for (const Segment* segment : scope.memory_of(access).meeting(access.region())) {
            offer(segment->writer);
            if (!access.writes) continue;
            for (const Segment::Reader& reader : segment->readers) {
                if (!has_ended(reader) && (!reader.task->node.reads_loosely || must_follow(task, *reader.task)))
                    offer(reader.task);
            }
        }
    }
    std::ranges::for_each(task.waits(), offer);
    return last_picked_ = picked;
}

void Waitlist::wake_behind(const Task& task) {
    if (last_picked_ == &task) last_picked_ = nullptr;
    const auto [first, last] = waiters_.equal_range(&task);
    for (auto entry = first; entry != last; ++entry) woken_.push_back(entry->second);
    waiters_.erase(first, last);
}

Task* Waitlist::next_woken(Scope& scope) {
    const auto pop = [](auto& tasks) {
        Task* const task = tasks.front();
        tasks.pop_front();
        return task;
    };
    Crowd& crowd = scope.crowd;
    if (!crowd.ready.empty() && crowd.extra_entries <= most_entries) return pop(crowd.ready);
    return woken_.empty() ? nullptr : pop(woken_);
}

bool Waitlist::names(const Scope& scope, const Region& bytes) {
    const auto any = [](const Task*) { return true; };
    return scope.crowd.reads.find(bytes, any) != nullptr || scope.crowd.writes.find(bytes, any) != nullptr;
}

} // namespace ceria::detail
