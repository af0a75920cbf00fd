#pragma once

#include "cpu/Execution.h"

#include <functional>

namespace ceria::detail {

class Runtime;

/// A wait that kept children may end, of which Core knows nothing. A CPU worker runs its task's descendants meanwhile.
class Helping {
public:
    using Condition = std::function<bool()>;

    /// `frame` is null outside tasks.
    Helping(Runtime& runtime, const Frame* frame);

    template <class IsOver>
    void until(const IsOver& is_over) {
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

    bool run_own_child();
    void search(const Condition& is_over);
    Found find();
    void run(Found found);
    void on_new_stack(const Condition& is_over);

    Runtime& runtime_;
    const Frame* frame_; ///< Null unless the thread is a CPU worker.
    bool is_short_of_stack_ = false;
};

} // namespace ceria::detail
