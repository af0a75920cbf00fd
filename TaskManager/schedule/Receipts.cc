#include "schedule/Receipts.h"

#include <memory>

namespace ceria::detail {

namespace {

/// Whether only its list and the count of its spawn refer to it, and its end will change nothing but counts.
bool is_forgotten(const Task& task) {
    const Node& node = task.node;
    return node.is_express && task.handles.load(std::memory_order_acquire) == 1 && node.successors.empty() &&
           !task.has_settings && !node.watches_ends;
}

} // namespace

void Receipts::replace_last_but_one(TaskList& list) {
    std::vector<TaskList::Member>& members = list.members;
    if (members.size() < 2 || list.is_traced) return;
    TaskList::Member& member = members[members.size() - 2];
    Task& task = *member.task;
    // A trail is passed on through the ranges of the tasks that end.
    if (!is_forgotten(task) || awareness_.has_trails()) return;
    auto& launch = std::get<command::Launch>(list.graph[member.command].work);
    if (launch.first_task == &task) launch.first_task = nullptr;
    // Field by field, since a wide load of what was stored a moment ago would stall.
    member.task = members.back().task;
    member.command = members.back().command;
    members.pop_back();

    list.receipts.push_back({task.node.serial, task.epoch, task.group, task.kernel, task.file, task.line});
    give_up_buffers(task, [&](BufferState& buffer) { list.buffer_counts.add(buffer); });
    task.node.serial = 0;
    lookahead_.end_one();
    dispatcher_.publish_end(task);
}

void Receipts::drop_buffers(const TaskList& list) {
    for (const auto& [buffer, count] : list.buffer_counts.entries()) dispatcher_.drop_counts(*buffer, count);
}

/// Their outputs need no marks of their own: only the device held those, so they have the mark of its loss.
void Receipts::fail(const TaskList& list, const std::function<HeldError(const Task&)>& error_of) {
    const auto task = std::make_unique<Task>();
    for (const Receipt& receipt : list.receipts) {
        task->node.serial = receipt.serial;
        task->epoch = receipt.epoch;
        task->group = receipt.group;
        task->group_generation = receipt.group == nullptr ? 0 : receipt.group->generation.load();
        task->kernel = receipt.kernel;
        task->is_copy = receipt.kernel->is_copy;
        task->file = receipt.file;
        task->line = receipt.line;
        task->error = error_of(*task);
        task->failure = nullptr;
        task->failure = graph_.marks().fail(*task);
        awareness_.end(*task);
        completions_.log(*task);
    }
}

void Receipts::end(const TaskList& list, std::vector<Task*>& continuations) {
    graph_.root().unfinished -= static_cast<decltype(Scope::unfinished)>(list.receipts.size());
    for (const Receipt& receipt : list.receipts) {
        if (completions_.count_end(receipt.group, receipt.epoch)) dispatcher_.wake_waiters(receipt.group);
        if (Task* const next = receipt.group != nullptr ? Completions::take_continuation(*receipt.group) : nullptr)
            continuations.push_back(next);
    }
}

} // namespace ceria::detail
