#pragma once

#include "api/Runtime.h"
#include "cpu/Execution.h"
#include "support/Thread.h"

#include <functional>

namespace ceria::detail {

/// A wait that kept children may end, of which Core knows nothing. A CPU worker runs its task's descendants meanwhile.
class Helping {
public:
    using Condition = std::function<bool()>;

    /// `frame` is null outside tasks.
    Helping(Runtime& runtime, const Frame* frame)
        : runtime_(runtime), frame_(Frame::cpu_of(frame) < 0 ? nullptr : frame) {
        if (frame_ == nullptr) return;
        // It must give up the coordinator's role, if it has that. It has not while it runs a child.
        if (frame->task.parent == nullptr) runtime.cpu().prepare_to_wait(frame->worker.index);
        is_short_of_stack_ = Thread::is_short_of_stack();
    }

    template <class IsOver>
    [[gnu::always_inline]] void until(const IsOver& is_over) {
        if (is_short_of_stack_) [[unlikely]]
            return on_new_stack(is_over);
        while (!is_over()) {
            if (!run_own_child()) search(is_over);
        }
    }

private:
    /// A descendant that has been taken from its queue.
    struct Found {
        Task* task = nullptr;
        bool is_from_deque = false;
    };

    [[gnu::always_inline]] bool run_own_child() {
        if (frame_ == nullptr || runtime_.cpu().children().has(ChildQueue::urgent)) return false;
        Task* const child = runtime_.cpu().pop_child(frame_->worker.index, &frame_->task);
        if (child != nullptr) runtime_.children().run(*child, frame_->worker.index);
        return child != nullptr;
    }
    void search(const Condition& is_over);
    Found find();
    void run(Found found);
    void on_new_stack(const Condition& is_over);

    Runtime& runtime_;
    const Frame* frame_; ///< Null unless the thread is a CPU worker.
    bool is_short_of_stack_ = false;
};

/// Blocks until `is_over`, which the end of a task must make true. That may be a kept child if `is_for_child`.
/// `awaited` or `group`, if any, is what it waits for. `name` is for the trace.
template <class IsOver>
[[gnu::always_inline]] inline void wait_until(Runtime& runtime, const char* name, const Frame* frame, bool is_for_child,
                                              const IsOver& is_over, Task* awaited = nullptr,
                                              const Group* group = nullptr) {
    const OnShortage shortage(OnShortage::persist);
    const TracedWait traced(runtime.tracer(), name);
    if (!is_for_child && Frame::cpu_of(frame) < 0) return runtime.sleep_until(is_over, awaited, group);
    Helping(runtime, frame).until(is_over);
}

} // namespace ceria::detail
