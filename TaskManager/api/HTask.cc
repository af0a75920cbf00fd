#include <ceria/HTask.h>

#include "api/Continuation.h"
#include "api/Preparation.h"
#include "api/ReplayHandle.h"
#include "api/Runtime.h"
#include "api/Waits.h"
#include "support/Say.h"
#include "support/Types.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <exception>

namespace ceria {

using detail::error_in;
using detail::Extras;
using detail::Task;

namespace {

constexpr std::size_t index_limit = 1024;

detail::IndexedForm& indexed_form(Task& task, const char* setter, std::size_t index = 0) {
    if (!task.accesses.empty() && !task.is_indexed()) {
        throw error_in<UsageError>(task, fmt::format("{} is for a task created with no arguments", setter));
    }
    if (index >= index_limit) {
        throw error_in<ArgumentError>(task, fmt::format("{} got index {}, but indices stay below {}", setter,
                                                        static_cast<std::ptrdiff_t>(index), index_limit));
    }
    return task.more().indexed;
}

template <class Vector, class T>
void set_at(Vector& vector, std::size_t index, const T& value) {
    if (index >= vector.size()) vector.resize(index + 1);
    vector[index] = value;
}

void check_range(const Task& task, const Extent& global, const Extent& local) {
    const auto refuse = [&](const std::string& cause) { throw error_in<ArgumentError>(task, cause); };
    if (global.dimensions == 0) refuse("its ND-range has no dimensions");
    if (global.negative || local.negative) refuse("its ND-range has a negative size");
    if (local.dimensions != 0 && local.dimensions != global.dimensions) {
        refuse(fmt::format("its global size has {} dimensions, but its local size has {}", global.dimensions,
                           local.dimensions));
    }
    std::ptrdiff_t items = 1;
    for (std::size_t d = 0; d < global.dimensions; ++d) {
        if (local.dimensions != 0 && (local.sizes[d] == 0 || global.sizes[d] % local.sizes[d] != 0)) {
            refuse(fmt::format("its local size {} does not divide its global size {} in dimension {}", local.sizes[d],
                               global.sizes[d], d));
        }
        if (__builtin_mul_overflow(items, global.sizes[d], &items)) refuse("its ND-range has 2^63 work items or more");
    }
}

/// Drivers keep offsets in 32 bits.
detail::RangeOffset checked_offset(const Task& task, const Extent& global, const Extent& offset) {
    const auto refuse = [&](const std::string& cause) { throw error_in<ArgumentError>(task, cause); };
    if (offset.negative) refuse("its ND-range has a negative offset");
    if (offset.dimensions != global.dimensions) {
        refuse(fmt::format("its global size has {} dimensions, but its offset has {}", global.dimensions,
                           offset.dimensions));
    }
    constexpr std::size_t most_ids = std::size_t{1} << 31U;
    detail::RangeOffset checked{};
    for (std::size_t d = 0; d < offset.dimensions; ++d) {
        if (offset.sizes[d] != 0 && (offset.sizes[d] >= most_ids || global.sizes[d] > most_ids - offset.sizes[d])) {
            refuse(fmt::format("its offset {} and global size {} in dimension {} give ids of 2^31 or more",
                               offset.sizes[d], global.sizes[d], d));
        }
        checked[d] = static_cast<std::uint32_t>(offset.sizes[d]);
    }
    return checked;
}

[[noreturn, gnu::cold]] void refuse_spawned(const Task& task, const char* call) {
    throw error_in<UsageError>(task, fmt::format("{} was called, but the task has already been spawned", call));
}

[[noreturn, gnu::cold]] void refuse_empty() {
    throw UsageError("the HTask is empty: it was default-constructed or moved from");
}

/// For a handle that is going. It is no error, since a program may decide against a task that it has created.
[[gnu::cold]] void warn_if_forgotten(const Task& task) {
    const bool is_meant = task.has(Task::cancelled) || (task.has_extras && task.extras->was_refused);
    if (task.handles != 1 || is_meant || std::uncaught_exceptions() != 0 || task.runtime->is_inherited()) return;
    const detail::OnShortage shortage(detail::OnShortage::persist);
    if (task.runtime->forgotten_sites().add(task.file, task.line))
        detail::say(describe(task) + " was created but never spawned: call spawn(), or cancel() if that is meant");
}

} // namespace

HTask::HTask(const HTask& other) noexcept : task_(other.task_) {
    if (task_ != nullptr) task_->handles.fetch_add(1, std::memory_order_relaxed);
}

HTask::~HTask() { // NOLINT(bugprone-exception-escape): its allocations persist
    if (task_ == nullptr) return;
    if (task_->state.load(std::memory_order_relaxed) == Task::State::created) [[unlikely]]
        warn_if_forgotten(*task_);
    task_->runtime->tasks().release(*task_);
}

Task& HTask::task() const {
    if (task_ == nullptr) refuse_empty();
    return *task_;
}

Task& HTask::unspawned(const char* call) const {
    if (task_ == nullptr || task_->state.load(std::memory_order_relaxed) != Task::State::created)
        refuse_spawned(task(), call);
    return *task_;
}

HTask& HTask::set_input(std::size_t index, const detail::Argument& range) {
    detail::IndexedForm& form = indexed_form(unspawned("set_inData"), "set_inData", index);
    detail::keep_buffer(*task_, range);
    set_at(form.inputs, index, range);
    return *this;
}

HTask& HTask::set_output(std::size_t index, const detail::Argument& range) {
    detail::IndexedForm& form = indexed_form(unspawned("set_outData"), "set_outData", index);
    detail::keep_buffer(*task_, range);
    set_at(form.outputs, index, range);
    return *this;
}

HTask& HTask::set_integer(std::size_t index, const detail::Argument& value) {
    Task& own = unspawned("set_param");
    detail::IndexedForm& form = indexed_form(own, "set_param", index);
    std::int64_t param = 0;
    if (!detail::copy_value(*value.type, value.data, detail::type_of<std::int64_t>, &param)) {
        throw error_in<ArgumentError>(own, fmt::format("param {} is {}, which does not fit a long", index,
                                                       detail::number_text(*value.type, value.data)));
    }
    set_at(form.params, index, param);
    set_at(form.params_set, index, true);
    return *this;
}

HTask& HTask::flip() & {
    indexed_form(unspawned("flip"), "flip").flip = true;
    return *this;
}

HTask& HTask::no_flip() & {
    Task& own = unspawned("no_flip");
    if (own.has_settings) own.extras->indexed.flip = false;
    return *this;
}

void HTask::apply(const detail::WorkItems& items) {
    Task& own = unspawned("NDrange");
    const auto& [global, local, offset] = items;
    check_range(own, global, local);
    if (offset.dimensions != 0) {
        own.more().offset = checked_offset(own, global, offset);
    } else if (own.has_settings) {
        own.extras->offset = {};
    }
    own.global = global;
    own.local = local;
    own.has_range = true;
    own.is_empty = global.sizes[0] == 0 || global.sizes[1] == 0 || global.sizes[2] == 0;
}

void HTask::apply(Where where) {
    unspawned("set_cpu").where = where;
}

HTask& HTask::wait_for(const HTask& other) & {
    Task& own = unspawned("wait_for");
    Task& awaited = other.task();
    if (&awaited == &own) throw error_in<UsageError>(own, "it cannot wait for itself");
    if (awaited.runtime != own.runtime) throw error_in<UsageError>(own, "it cannot wait for a task of another manager");
    for (Task* one : tasks_of(other.task_)) own.add_wait(*one);
    return *this;
}

HTask& HTask::wait_for(Tag tag) & {
    unspawned("wait_for").more().awaited_tags.push_back(tag);
    return *this;
}

HTask& HTask::set_tag(Tag tag) & {
    unspawned("set_tag").more().tags.push_back(tag);
    return *this;
}

HTask& HTask::set_deadline(std::chrono::steady_clock::time_point deadline) & {
    Task& own = unspawned("set_deadline");
    own.has_deadline = deadline != detail::Clock::time_point::max();
    own.start_by = deadline;
    return *this;
}

void detail::follow_with(const HTask& task, Function post, const char* file, int line) {
    spawn_continuation(*task.task().runtime, tasks_of(task.task_), nullptr, {[] {}, file, line}, std::move(post));
}

void HTask::apply(detail::Priority priority) {
    unspawned("set_priority").more().priority = priority.value;
}

HTask& HTask::attach_post(detail::Function post, bool takes_error) {
    Extras& extras = unspawned("set_post").more();
    extras.post = std::move(post);
    extras.post_takes_error = takes_error;
    return *this;
}

void HTask::apply(detail::TimeLimit limit) {
    Task& own = unspawned("set_timeout");
    if (!(limit.count() > 0))
        throw error_in<UsageError>(own, fmt::format("its timeout is {} s, but must be above zero", limit.count()));
    // No deadline within a century overflows the clock.
    constexpr std::chrono::duration<double> longest = std::chrono::years(100);
    own.more().timeout = std::chrono::ceil<detail::Clock::duration>(std::min(limit, longest));
    own.extras->deadline = detail::Clock::time_point::max();
}

void HTask::apply(std::string_view name) {
    unspawned("set_name").more().name = name;
}

HTask& HTask::spawn() {
    Task& own = unspawned("spawn");
    try {
        own.runtime->spawn(own);
    } catch (...) {
        own.more().was_refused = true;
        throw;
    }
    return *this;
}

void HTask::wait() const {
    const std::exception_ptr error = is_replay_handle(task()) ? wait_for_replay(*task_) : wait_for_task(*task_);
    if (error) std::rethrow_exception(error);
}

void HTask::cancel() const {
    task().runtime->refuse_if_inherited();
    for (Task* one : tasks_of(task_)) {
        if (one->state == Task::State::recorded)
            throw error_in<UsageError>(
                *one, "cancel() was called, but a recorded task runs only as copies: use the handle of a replay");
        one->set(Task::cancelled);
    }
    task_->runtime->stopper().note_cancel();
}

std::stop_token SchedTask::stop_token() const {
    task_.runtime->refuse_if_inherited();
    return task_.runtime->stopper().token_for(task_);
}

bool HTask::done() const {
    task().runtime->refuse_if_inherited();
    if (task_->parent == nullptr) task_->runtime->look();
    if (!is_replay_handle(task())) return show_if_ended(*task_);
    const auto has_ended = [](const Task* one) { return one->runtime->has_ended(*one); };
    if (!std::ranges::all_of(task_->waits(), has_ended)) return false;
    for (Task* one : task_->waits()) show_if_ended(*one);
    return true;
}

} // namespace ceria
