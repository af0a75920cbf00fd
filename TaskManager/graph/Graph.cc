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

bool is_marked(const Segment& segment) {
    return segment.mark && !segment.mark->is_cleared();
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

void Graph::link(Task& task) {
    Node& node = task.node;
    node.serial = next_serial_++;
    node.uses_copies = task.may_use_device();
    if (task.may_relay) task.relay.restart();
    if (task.parent != nullptr && task.parent->node.children == nullptr) task.parent->node.children = &open_scope();
    Scope& scope = scope_of(task);
    ++scope.unfinished;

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
    weight_ += node.weight;
}

void Graph::leave_devices(Task& task) {
    if (!std::exchange(task.node.uses_copies, false)) return;
    for (const Access& access : task.accesses) {
        for_each_segment(access, [&](Segment& segment) {
            --segment.device_users;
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
    weight_ -= task.node.weight;
    for (const Access& access : task.accesses) {
        if (!access.is_ordered()) continue;
        --access.first->starts;
        Segment* kept = nullptr;
        for_each_segment(access, [&](Segment& segment) {
            if (segment.writer == &task) segment.writer = nullptr;
            if (task.node.uses_copies) --segment.device_users;
            if (--segment.users == 0) {
                if (!is_marked(segment)) return scope.memory.erase(segment);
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

void Graph::clear_marks(Failure& failure) {
    if (failure.is_cleared()) return;
    failure.cleared_from = next_serial_;
    SegmentMap& memory = root().memory;
    for (const auto& [begin, end] : failure.marked) {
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
        if (!is_marked(*inner)) continue;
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
