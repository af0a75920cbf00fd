#include "api/ReplayHandle.h"

#include "api/Runtime.h"
#include "api/Waits.h"
#include "support/Pruning.h"

#include <algorithm>
#include <tuple>

namespace ceria::detail {

CountedTask make_replay_handle(Runtime& runtime) {
    runtime.refuse_if_inherited();
    CountedTask handle(&runtime.take_task(Frame::cpu_of(Frame::current(runtime))));
    handle->state.store(Task::State::ended, std::memory_order_relaxed);
    handle->more().role = role::Handle();
    return handle;
}

void add_to_replay(Task& handle, Task& task) {
    const auto let_go_if_settled = [](Task* one) {
        if (one->state.load(std::memory_order_acquire) != Task::State::ended || one->has_trail) return false;
        bool has_failed = false;
        for_each_failure(*one, [&](const auto& /*failure*/) { has_failed = true; });
        if (!has_failed) one->runtime->tasks().release(*one);
        return !has_failed;
    };
    if (handle.has_waits && handle.awaited.size() == handle.awaited.capacity())
        prune(handle.awaited, let_go_if_settled);
    handle.add_wait(task);
}

std::exception_ptr wait_for_replay(const Task& handle) {
    const OnShortage shortage(OnShortage::persist);
    FailureLog::Failures failures;
    for (Task* task : handle.waits()) {
        await_task(*task);
        for_each_failure(*task, [&](const std::shared_ptr<Failure>& failure) { failures.push_back(failure); });
    }
    std::exception_ptr error;
    if (!failures.empty()) {
        handle.runtime->with_core([&](Core& core) {
            for (const std::shared_ptr<Failure>& failure : failures) core.awareness().throw_from_wait(failure);
            const auto rank = [](const std::shared_ptr<Failure>& failure) {
                return std::tuple(failure->root().is_cancellation, failure->cause != nullptr, failure->order);
            };
            error = std::ranges::min(failures, {}, rank)->error.get();
        });
        handle.runtime->flush_trace();
    }
    for (Task* task : handle.waits()) show_if_ended(*task);
    return error;
}

} // namespace ceria::detail
