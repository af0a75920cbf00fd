#include "api/Helping.h"

#include <ceria/Error.h>

#include <algorithm>

namespace ceria::detail {

namespace {

constexpr Clock::duration search_spin = std::chrono::microseconds(200);
/// A look into another worker's deque costs that worker a cache miss, so looks that find nothing grow rarer.
constexpr unsigned most_polls_between_looks = 64;

} // namespace

/// Returns when it has run a descendant, or the wait is over.
void Helping::search(const Condition& is_over) {
    runtime_.read_mail_now();
    Found found;
    unsigned polls = 0;
    unsigned next_look = 0;
    const auto has_news = [&] {
        if (is_over()) return true;
        if (polls++ != next_look) return false;
        next_look = polls + std::min(polls / 2, most_polls_between_looks);
        found = find();
        return found.task != nullptr;
    };
    if (!spin_until(search_spin, has_news)) {
        runtime_.cpu().news().sleep_unless([&] { return is_over() || (found = find()).task != nullptr; });
    }
    if (found.task != nullptr) run(found);
}

Helping::Found Helping::find() {
    if (frame_ == nullptr) return {};
    const Task& ancestor = frame_->task;
    CpuScheduler& cpu = runtime_.cpu();
    if (Task* urgent = cpu.children().pop(ChildQueue::urgent, &ancestor)) return {urgent};
    if (Task* kept = cpu.take_child(frame_->worker.index, &ancestor)) return {kept, true};
    for (const ChildQueue::Rank rank : {ChildQueue::plain, ChildQueue::idle}) {
        if (Task* child = cpu.children().pop(rank, &ancestor)) return {child};
    }
    // The I/O workers may all be waiting for CPU tasks, while the CPU workers all wait here.
    return {ancestor.is_cores() ? runtime_.withdraw_io_descendant(ancestor) : nullptr};
}

void Helping::run(Found found) {
    Task& task = *found.task;
    if (is_short_of_stack_ && task.phase == Task::Phase::function && !task.set(Task::thrown)) {
        task.error = std::make_exception_ptr(error_in<OutOfMemory>(
            task, "the waits around it have filled a worker's stack, and the process cannot start another thread"));
    }
    if (found.is_from_deque) return runtime_.children().run(task, frame_->worker.index);
    if (execute(task, frame_->worker, runtime_)) runtime_.hand_back(task);
    full_fence();
    runtime_.read_mail_now();
}

/// A new thread stands in for the worker, which sleeps meanwhile. If there can be none, the descendants fail.
void Helping::on_new_stack(const Condition& is_over) {
    const auto go_on = [&] {
        is_short_of_stack_ = false;
        until(is_over);
    };
    try {
        const Thread stand_in(go_on, runtime_.cpu().cores());
    } catch (const OutOfMemory&) {
        while (!is_over()) search(is_over);
    }
}

} // namespace ceria::detail
