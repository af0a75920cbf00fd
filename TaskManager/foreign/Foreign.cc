#include <ceria/detail/Foreign.h>

#include "api/Recorder.h"
#include "api/ReplayHandle.h"
#include "api/Runtime.h"
#include "api/WaitPoll.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

namespace ceria::detail {

namespace {

template <class T>
std::shared_ptr<const Reducer> usual_reducer(Fold fold) {
    using Limits = std::numeric_limits<T>;
    const auto make = []<class Op>(Op op, T identity) { return std::make_shared<ReducerOf<T, Op>>(op, identity); };
    if (fold == Fold::min) return make(std::ranges::min, Limits::has_infinity ? Limits::infinity() : Limits::max());
    if (fold == Fold::sum) return make(std::plus<>(), 0);
    if constexpr (Limits::has_infinity) return make(std::ranges::max, -Limits::infinity());
    return make(std::ranges::max, Limits::lowest());
}

/// A child's marks go with its parent's scope.
bool may_still_be_met(const Failure::Range& range) {
    const std::weak_ptr<Scope> none;
    const bool is_of_child = none.owner_before(range.scope) || range.scope.owner_before(none);
    return !is_of_child || !range.scope.expired();
}

} // namespace

const Type& Foreign::struct_type(std::size_t size) {
    static std::mutex mutex;
    static auto& types = *new std::map<std::size_t, Type>;
    const std::lock_guard lock(mutex);
    return types.try_emplace(size, Type{.size = size, .name = "struct"}).first->second;
}

std::shared_ptr<const Reducer> Foreign::reducer(Fold fold, const Type& type) {
    switch (type.is_number ? type.scalar : Scalar::none) {
    case Scalar::i8: return usual_reducer<std::int8_t>(fold);
    case Scalar::u8: return usual_reducer<std::uint8_t>(fold);
    case Scalar::i16: return usual_reducer<std::int16_t>(fold);
    case Scalar::u16: return usual_reducer<std::uint16_t>(fold);
    case Scalar::i32: return usual_reducer<std::int32_t>(fold);
    case Scalar::u32: return usual_reducer<std::uint32_t>(fold);
    case Scalar::i64: return usual_reducer<std::int64_t>(fold);
    case Scalar::u64: return usual_reducer<std::uint64_t>(fold);
    case Scalar::f32: return usual_reducer<float>(fold);
    case Scalar::f64: return usual_reducer<double>(fold);
    default:
        throw ArgumentError(fmt::format("a reduction takes integers or floats of 32 or 64 bits, not {}", type.name));
    }
}

UntypedBuffer Foreign::allocate(TaskManager& manager, const Type& type, std::size_t count) {
    void* data = nullptr;
    std::shared_ptr<BufferState> handle = manager.allocate_bytes(count, type, data);
    return {std::move(handle), static_cast<std::byte*>(data)};
}

UntypedBuffer Foreign::adopt(TaskManager& manager, std::span<std::byte> bytes) {
    return {manager.adopt_bytes(bytes, nullptr, false), bytes.data()};
}

void Foreign::register_brought_function(TaskManager& manager, CommandId command) {
    // With no capture, `Config::check` would take it for a function that reaches its ranges only as arguments.
    const auto forward = [command](Call& call) {
        static_cast<void>(command);
        call.sched_task.task_.callable(call);
    };
    manager.register_function(command, {forward, CallShape{}});
}

void Foreign::bring_function(HTask& task, Function function) {
    task.unspawned("bring_function").callable = std::move(function);
}

bool Foreign::is_in_task(const TaskManager& manager) {
    return Frame::current(*manager.runtime_) != nullptr;
}

bool Foreign::is_recording(const TaskManager& manager) {
    return Recorder::current(*manager.runtime_) != nullptr;
}

bool Foreign::has_ended(const HTask& task) {
    return std::ranges::all_of(tasks_of(task.task_), [](const Task* one) {
        const Task::State state = one->state.load(std::memory_order_acquire);
        // A recorded task never runs, and its `wait` says so at once.
        return state == Task::State::ended || state == Task::State::recorded;
    });
}

bool Foreign::has_let_go(const HTask& task) {
    if (!has_ended(task)) return false;
    bool is_marked = false;
    for (Task* one : tasks_of(task.task_)) {
        for_each_failure(*one, [&](const std::shared_ptr<Failure>& failure) {
            one->runtime->with_core([&](Core&) {
                is_marked =
                    is_marked || (!failure->is_cleared() && std::ranges::any_of(failure->marked, may_still_be_met));
            });
        });
    }
    return !is_marked;
}

void Foreign::await_any(TaskManager& manager, std::span<const HTask> tasks, const std::atomic<bool>& is_woken) {
    Runtime& runtime = *manager.runtime_;
    const OnShortage shortage(OnShortage::persist);
    runtime.refuse_if_inherited();
    const auto for_each_unfinished = [&](const auto& visit) {
        for (const HTask& task : tasks) {
            for (Task* one : tasks_of(task.task_)) {
                if (one->state == Task::State::spawned || one->state == Task::State::relayed) visit(*one);
            }
        }
    };
    for_each_unfinished([&](Task& task) { runtime.children().hand_over(task); });
    runtime.with_core([&](Core&) { for_each_unfinished([](Task& task) { task.node.is_awaited = true; }); });
    runtime.look();
    runtime.sleep_until([&] { return is_woken || std::ranges::any_of(tasks, has_ended); }, nullptr);
}

void Foreign::wake(TaskManager& manager) {
    manager.runtime_->refuse_if_inherited();
    manager.runtime_->ring_waiters();
}

Foreign::Poll Foreign::set_wait_poll(Poll poll) {
    return std::exchange(wait_poll, poll);
}

} // namespace ceria::detail
