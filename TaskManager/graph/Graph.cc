#include "graph/Graph.h"

#include <algorithm>
#include <functional>
#include <iterator>

namespace ceria::detail {

namespace {

bool is_current(const Segment::Reader& reader) {
    return reader.task->node.serial == reader.serial;
}

void add_reader(Segment& segment, Task& task) {
    auto& readers = segment.readers;
    if (readers.size() == readers.capacity()) {
        readers.erase(std::remove_if(readers.begin(), readers.end(), std::not_fn(is_current)), readers.end());
        // With half the room free, the next sweep is as far off as this one was long.
        readers.reserve(2 * readers.size());
    }
    readers.push_back({&task, task.node.serial});
}

/// Whether linking the task would add many entries to a scope that has a great many.
bool would_overcrowd(const Task& task, Scope& scope) {
    constexpr std::size_t crowd = std::size_t{1} << 20U;
    constexpr std::size_t many = 64;
    if (scope.weight <= crowd) return false;
    std::size_t entries = 0;
    for (const Access& access : task.accesses) {
        const Segment* segment = access.is_ordered() ? scope.memory.from(access.begin()) : nullptr;
        for (; segment != nullptr && segment->begin < access.end() && entries <= many; segment = segment->next) {
            const bool is_cut = segment->begin < access.begin() || access.end() < segment->end;
            entries += 1 + (access.writes || is_cut ? segment->readers.size() : 0);
        }
    }
    return entries > many;
}

bool awaits_put_off(const Task& task) {
    const auto is_put_off = [](const Task* awaited) { return awaited->node.is_put_off; };
    return task.has_extras && std::any_of(task.extras->waits.begin(), task.extras->waits.end(), is_put_off);
}

/// Whether a segment can absorb the one after it. Equal counts with no access starting there mean the same users.
bool is_like_next(const Segment& left) {
    const Segment& right = *left.next;
    return left.end == right.begin && right.starts == 0 && left.users == right.users && left.writer == right.writer &&
           left.mark == right.mark && left.residence == right.residence;
}

std::shared_ptr<Failure> root_of(const std::shared_ptr<Failure>& failure) {
    return failure->cause ? failure->cause : failure;
}

} // namespace

Graph::Graph(CopyCounter& copies) : copies_(copies) {
    open_scope();
}

Scope& Graph::open_scope() {
    Scope& scope = scopes_.emplace_back(segments_, copies_);
    scope.self = std::prev(scopes_.end());
    return scope;
}

bool Graph::admit(Task& task) {
    task.node.serial = next_serial_++;
    if (task.parent != nullptr && task.parent->node.children == nullptr) task.parent->node.children = &open_scope();
    Scope& scope = scope_of(task);
    ++scope.unfinished;

    const bool must_follow = scope.waitlist && (scope.waitlist->overlaps(task) || awaits_put_off(task));
    if (!must_follow && !would_overcrowd(task, scope)) {
        link(task, scope);
        return true;
    }
    if (!scope.waitlist) {
        scope.waitlist = std::make_unique<Waitlist>();
        ++waitlists_;
    }
    scope.waitlist->push(task);
    return false;
}

Task* Graph::link_put_off(const Task& ended) {
    Scope& scope = scope_of(ended);
    if (!scope.waitlist || would_overcrowd(scope.waitlist->front(), scope)) return nullptr;
    Task& task = scope.waitlist->front();
    scope.waitlist->pop();
    link(task, scope);
    if (scope.waitlist->is_empty()) {
        scope.waitlist = nullptr;
        if (--waitlists_ == 0) sweep(std::exchange(unswept_, {}));
    }
    return &task;
}

void Graph::link(Task& task, Scope& scope) {
    Node& node = task.node;
    node.uses_copies = task.may_use_device();
    if (task.may_relay) task.relay.restart();

    const std::size_t readers_copied = scope.memory.readers_copied();
    std::size_t stream = 0;
    for (Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        access.first = &scope.memory.cover(access.begin(), access.end(), stream++);
        ++access.first->starts;
        for_each_segment(access, [&](Segment& segment) {
            ++segment.users;
            ++node.weight;
            // If only host code still names the bytes, it may have freed or refilled them as its last act.
            if (node.uses_copies && segment.device_users++ == 0 && !segment.residence.holders.empty()) {
                copies_.forget_if_home(segment);
            }
            // Starting an `overwrite` lifts the marks on its bytes, so the writer before it must have left its own.
            if (segment.writer != nullptr) add_edge(*segment.writer, task, !access.reads);
            if (!access.writes) return add_reader(segment, task);
            for (const Segment::Reader& reader : segment.readers) {
                if (is_current(reader)) add_edge(*reader.task, task, false);
            }
            segment.readers.clear();
            segment.writer = &task;
        });
    }
    if (task.has_extras) {
        for (Task* awaited : task.extras->waits) {
            if (awaited->node.serial != 0) add_edge(*awaited, task, true);
        }
    }

    for (Task* listed : listed_predecessors_) follow(*listed, listed->node.successors.back());
    listed_predecessors_.clear();
    node.weight += node.unfinished + (scope.memory.readers_copied() - readers_copied);
    scope.weight += node.weight;
}

void Graph::leave_devices(Task& task) {
    const bool used_copies = std::exchange(task.node.uses_copies, false);
    if (!used_copies && !task.has_post()) return;
    for (const Access& access : task.accesses) {
        for_each_segment(access, [&](Segment& segment) {
            if (used_copies) --segment.device_users;
            if (access.writes && task.has_post()) copies_.forget_if_home(segment);
        });
    }
}

void Graph::add_edge(Task& from, Task& to, bool is_strict) {
    auto& successors = from.node.successors;
    if (&from == &to) return;
    // Tasks are linked one at a time, so a repeated edge can only be the last one.
    if (successors.empty() || successors.back().task != &to) {
        successors.push_back({&to});
        ++to.node.unfinished;
        ++to.node.unlisted;
        if (from.node.is_listed) listed_predecessors_.push_back(&from);
        if (!to.may_use_device()) from.node.feeds_host = true;
    }
    if (is_strict) successors.back().is_strict = true;
}

void Graph::unlink(Task& task) {
    Scope& scope = scope_of(task);
    --scope.unfinished;
    scope.weight -= task.node.weight;
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        --access.first->starts;
        Segment* kept = nullptr;
        for_each_segment(access, [&](Segment& segment) {
            if (segment.writer == &task) segment.writer = nullptr;
            if (task.node.uses_copies) --segment.device_users;
            if (--segment.users == 0) {
                if (!is_marked(segment)) return scope.memory.erase(segment);
                if (segment.mark->is_cleared()) unswept_.emplace_back(segment.begin, segment.end);
                copies_.forget(segment.residence);
                segment.readers.clear();
            }
            // Without this, tasks on a whole array would pay for ever for the slices that it was once cut into.
            if (kept != nullptr && kept->next == &segment && is_like_next(*kept)) return scope.memory.join_next(*kept);
            kept = &segment;
        });
    }
    task.node.serial = 0;
}

void Graph::follow(Task& listed, Edge& edge) {
    Task& task = *edge.task;
    Node& node = task.node;
    if (listed.may_relay) {
        if (!task.may_relay || edge.is_strict) return;
        listed.relay.add_follower(task, task.relay);
    } else {
        if (!task.may_use_device()) return;
        const bool is_same = node.chain == Node::no_device || node.chain == listed.node.device;
        node.chain = is_same ? listed.node.device : Node::no_chain;
        node.position = std::max(node.position, listed.node.position + 1);
    }
    edge.is_followed = true;
    --node.unlisted;
}

std::shared_ptr<Failure> Graph::cause_to_skip(const Task& task) {
    const std::shared_ptr<Failure>* first = nullptr;
    const auto note = [&](const std::shared_ptr<Failure>& failure) {
        if (first == nullptr || failure->root().serial < (*first)->root().serial) first = &failure;
    };
    for (const Access& access : task.accesses) {
        if (!access.reads) continue;
        for_each_segment(access, [&](const Segment& segment) {
            if (segment.mark && task.node.serial < segment.mark->cleared_from) note(segment.mark);
        });
    }
    if (task.has_extras) {
        for (const Task* awaited : task.extras->waits) {
            if (awaited->failure) note(awaited->failure);
        }
    }
    return first == nullptr ? nullptr : root_of(*first);
}

void Graph::clear_overwritten(const Task& task) {
    for (const Access& access : task.accesses) {
        if (access.writes && !access.reads) for_each_segment(access, [](Segment& segment) { segment.mark.reset(); });
    }
}

std::shared_ptr<Failure> Graph::fail(Task& task) {
    has_had_failure_ = true;
    auto failure = std::make_shared<Failure>();
    failure->report = {describe(task), message_of(task.error), task.error};
    failure->cause = std::move(task.failure);
    failure->serial = task.node.serial;
    failure->epoch = task.epoch;
    failure->is_seen = task.error_is_handled;
    if (task.error_is_handled) failure->root().is_known = true;
    for (const Access& access : task.accesses) {
        if (!access.writes) continue;
        failure->marked.emplace_back(access.begin(), access.end());
        for_each_segment(access, [&](Segment& segment) { segment.mark = failure; });
    }
    return failure;
}

/// A task that is put off may be older than the wait that lifted a mark, and has yet to find it.
bool Graph::is_marked(const Segment& segment) const {
    return segment.mark && (!segment.mark->is_cleared() || waitlists_ != 0);
}

void Graph::clear_marks(Failure& failure) {
    if (failure.is_cleared()) return;
    failure.cleared_from = next_serial_;
    if (waitlists_ == 0) return sweep(failure.marked);
    unswept_.insert(unswept_.end(), failure.marked.begin(), failure.marked.end());
}

/// Erases the segments that only a lifted mark has kept.
void Graph::sweep(const std::vector<Failure::Range>& ranges) {
    SegmentMap& memory = root().memory;
    for (const auto& [begin, end] : ranges) {
        for (Segment* next = memory.from(begin); next != nullptr && next->begin < end;) {
            Segment& segment = *std::exchange(next, next->next);
            if (segment.users == 0 && !is_marked(segment)) memory.erase(segment);
        }
    }
}

FailureLog::Failures Graph::close_children(Task& parent) {
    FailureLog::Failures inherited;
    Scope& children = *std::exchange(parent.node.children, nullptr);
    const FailureLog::Failures failures = children.failures.take();
    if (const Failure* unseen = FailureLog::first_unseen(failures); unseen != nullptr && !parent.error) {
        parent.error = unseen->report.error;
    }

    SegmentMap& outer = scope_of(parent).memory;
    for (const Segment* inner = children.memory.first(); inner != nullptr; inner = inner->next) {
        if (!inner->mark || inner->mark->is_cleared()) continue;
        for (const Access& access : parent.accesses) {
            Access part = access;
            const std::uintptr_t begin = std::max(access.begin(), inner->begin);
            const std::uintptr_t end = std::min(access.end(), inner->end);
            if (!access.writes || begin >= end) continue;
            part.data = pointer_to(begin);
            part.bytes = end - begin;
            part.first = &outer.cover(begin, end, 0);
            for_each_segment(part, [&](Segment& segment) { segment.mark = inner->mark; });
            if (inherited.empty() || inherited.back() != inner->mark) inherited.push_back(inner->mark);
        }
    }
    children.memory.clear();
    scopes_.erase(children.self);
    return inherited;
}

} // namespace ceria::detail
