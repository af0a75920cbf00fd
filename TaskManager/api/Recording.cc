#include <ceria/Recording.h>

#include "api/HostReplay.h"
#include "api/Preparation.h"
#include "api/Recorder.h"
#include "api/ReplayHandle.h"
#include "api/Runtime.h"
#include "graph/BundleBuilder.h"
#include "graph/CommuteOrder.h"
#include "graph/JoinedBundle.h"
#include "graph/LoopBundle.h"
#include "support/Types.h"

#include <ceria/Error.h>
#include <ceria/TaskManager.h>

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace ceria::detail {

namespace {

Argument argument_of(const Access& access) {
    Argument argument{access.contents(), access.bytes / access.type->size, access.type, access.mode};
    argument.buffer = access.buffer();
    if (!access.has_particulars()) return argument;
    argument.grid = access.particulars->grid;
    if (access.mode == Mode::reduce) argument.reducer = &access.particulars->reducer;
    return argument;
}

/// A new task, as the program made the recorded one, except for what it waits for.
CountedTask copy_of(const Task& model) {
    Job job(model.command, model.file, model.line);
    if (!model.has_command) job.function = model.callable.share();
    boost::container::small_vector<Argument, 8> arguments;
    if (!model.is_indexed()) std::ranges::transform(model.accesses, std::back_inserter(arguments), argument_of);

    CountedTask task(&model.runtime->create(job, {arguments.data(), arguments.size()}));
    if (model.has_command) task->callable = model.callable.plain_copy(); // See `Foreign::bring_function`.
    task->global = model.global;
    task->local = model.local;
    task->has_range = model.has_range;
    task->is_empty = model.is_empty;
    task->where = model.where;
    task->group = model.group;
    task->group_generation = model.group_generation;
    task->is_copy = model.is_copy;
    task->has_deadline = model.has_deadline;
    task->start_by = model.start_by;
    if (model.has_settings) task->more().take_settings(*model.extras);
    return task;
}

/// Spawns the members of the running bundle, except for those that `replay` has run, if there is one.
void spawn_members(Runtime& runtime, const HostReplay* replay) {
    const Bundle& bundle = *Frame::current(runtime)->task.bundle();
    for (std::size_t i = 0; i < bundle.members.size(); ++i) {
        if (replay != nullptr && !replay->is_left(i)) continue;
        const CountedTask member = copy_of(*bundle.members[i].task);
        member->lineage.place = static_cast<std::uint32_t>(i);
        runtime.spawn(*member);
    }
}

/// A bundle starts and ends as one, so a few CPU tasks would leave workers idle that its neighbours could have used.
std::size_t least_members_for(const Task& member) {
    return member.function == nullptr ? 2 : 16 * std::size_t{member.runtime->config().cpu_workers};
}

} // namespace

/// A recording's tasks, and the bundles among them.
class Tape : public std::enable_shared_from_this<Tape> {
public:
    Tape(Runtime& runtime, std::vector<std::shared_ptr<const Task>> tasks)
        : anchor_(make_replay_handle(runtime)), tasks_(std::move(tasks)) {
        for (const std::shared_ptr<const Task>& task : tasks_) {
            awaited_.insert(task->waits().begin(), task->waits().end());
        }
        reorder_commuting();
        add_bundles(Takes::all);
        // Where lent tiles make no bundle, or a device cannot fold in a replay, the tasks in between still gain by one.
        const auto adds_lent_tiles = [](const auto& task) { return has_lent_tiles(*task) && may_be_bundled(*task); };
        if (std::ranges::any_of(tasks_, adds_lent_tiles)) add_bundles(Takes::no_lent_tiles);
        if (std::ranges::any_of(bundles_, [](const auto& entry) { return !entry.second->folds.empty(); }))
            add_bundles(Takes::no_lent_tiles_or_reductions);
    }

    [[nodiscard]] std::size_t size() const { return tasks_.size(); }

    [[nodiscard]] CountedTask spawn() const {
        Runtime& runtime = open_runtime();
        CountedTask handle = make_replay_handle(runtime);
        const bool uses_bundles =
            Frame::current(runtime) == nullptr && Recorder::current(runtime) == nullptr && !runtime.config().check;

        std::map<const Task*, CountedTask> copies; // Of those that are awaited.
        auto bundle = uses_bundles ? bundles_.begin() : bundles_.end();
        for (std::size_t i = 0; i < tasks_.size();) {
            while (bundle != bundles_.end() && bundle->first < i) ++bundle;
            if (bundle == bundles_.end() || bundle->first != i) {
                add_to_replay(*handle, *spawn_copy(i++, copies));
            } else if (const std::shared_ptr<Bundle>& whole = (bundle++)->second;
                       try_spawn(runtime, best_form_of(whole), *handle)) {
                i += whole->members.size();
            }
        }
        return handle;
    }

    [[nodiscard]] CountedTask spawn_while(const Argument& flag, std::uint64_t most) const {
        Runtime& runtime = open_runtime();
        if (Frame::current(runtime) != nullptr || Recorder::current(runtime) != nullptr)
            throw UsageError("spawn_while() was called inside a task, a post or record(): only the program may loop");
        if (!is_one_integer(flag))
            throw ArgumentError("the flag of spawn_while() must be in(x) of one integer or bool");
        CountedTask handle = make_replay_handle(runtime);
        if (tasks_.empty()) return handle;
        std::call_once(has_loop_, [&] { loop_ = loop_bundle_of(tasks_, !runtime.config().check); });
        const Region flag_bytes{address_of(flag.data), flag.type->size};
        check_loop(flag_bytes);

        const Task& first = *tasks_.front();
        const bool is_whole = !loop_->one_of_each_command.empty();
        const auto spawn_round = [tape = shared_from_this()](SchedTask&) {
            std::map<const Task*, CountedTask> copies;
            for (std::size_t i = 0; i < tape->size(); ++i) tape->spawn_copy(i, copies);
        };
        Job job = is_whole ? job_for(runtime, *loop_) : Job(spawn_round, first.file, first.line);
        const std::shared_ptr<Bundle>& form = loop_->joins_part_at(flag_bytes.begin) ? loop_ : best_form_of(loop_);
        const CountedTask task = task_for(job, form, is_whole ? first.where : IO_ANY);
        task->as<role::Replay>()->loop = {flag_bytes, most};
        runtime.spawn(*task);
        add_to_replay(*handle, *task);
        return handle;
    }

private:
    enum class Takes : std::uint8_t { all, no_lent_tiles, no_lent_tiles_or_reductions };

    [[nodiscard]] Runtime& open_runtime() const {
        if (anchor_->runtime->is_closed() && !tasks_.empty())
            throw UsageError("a Recording was spawned after the TaskManager ended");
        return *anchor_->runtime;
    }

    void check_loop(const Region& flag) const {
        if (!is_written_in(*loop_, flag))
            throw ArgumentError("no recorded task writes the flag of spawn_while(), so the loop could not end by it");
        for (const std::shared_ptr<const Task>& task : tasks_) {
            const auto is_outside = [](const Task* other) { return other->state != Task::State::recorded; };
            const bool has_tags =
                task->has_extras && !(task->extras->tags.empty() && task->extras->awaited_tags.empty());
            const char* const cause = task->group != tasks_.front()->group ? "is in another group than the first task"
                                      : task->is_set_to_one_cpu()          ? "is set to one CPU worker"
                                      : has_tags                           ? "has a tag, or waits for one"
                                      : std::ranges::any_of(task->waits(), is_outside)
                                          ? "waits for a task outside the recording"
                                          : nullptr;
            if (cause != nullptr)
                throw error_in<UsageError>(*task, fmt::format("it {}, so it cannot be in a loop", cause));
        }
    }

    void reorder_commuting() {
        const auto is_fixed = [&](const std::shared_ptr<const Task>& task) {
            return !may_change_places(*task) || awaited_.contains(task.get());
        };
        for (auto first = tasks_.begin(); (first = std::find_if_not(first, tasks_.end(), is_fixed)) != tasks_.end();) {
            const std::vector row(first, std::find_if(first, tasks_.end(), is_fixed));
            CommuteOrder order;
            for (const auto& task : row) order.add(*task);
            for (const std::uint32_t place : order.take()) *first++ = row[place];
        }
    }

    void add_bundles(Takes takes) {
        BundleBuilder::Buffers tiled = tiled_buffers_of(tasks_);
        if (takes != Takes::all) tiled.erase(nullptr);
        BundleBuilder builder(tiled);
        const auto close = [&](std::size_t end) {
            const std::size_t size = builder.size();
            if (size != 0 && size >= least_members_for(*tasks_[end - 1])) {
                if (const std::shared_ptr<Bundle> bundle = builder.finish()) {
                    bundle->joined = joined_bundle_of(*bundle);
                    bundles_.emplace(end - size, bundle);
                }
            }
            builder = BundleBuilder(tiled);
        };
        for (std::size_t i = 0; i < tasks_.size(); ++i) {
            const bool is_plain = may_be_bundled(*tasks_[i]) && !awaited_.contains(tasks_[i].get()) &&
                                  (takes == Takes::all || !has_lent_tiles(*tasks_[i])) &&
                                  (takes != Takes::no_lent_tiles_or_reductions || !tasks_[i]->has_reductions());
            if (is_plain && builder.add(tasks_[i])) continue;
            close(i);
            if (is_plain) builder.add(tasks_[i]);
        }
        close(tasks_.size());
    }

    CountedTask spawn_copy(std::size_t place, std::map<const Task*, CountedTask>& copies) const {
        const Task& model = *tasks_[place];
        CountedTask task = copy_of(model);
        task->lineage.place = static_cast<std::uint32_t>(place);
        for (Task* awaited : model.waits()) {
            if (awaited->state == Task::State::recorded) awaited = copies.at(awaited).get();
            task->add_wait(*awaited);
        }
        model.runtime->spawn(*task);
        if (awaited_.contains(&model)) {
            task->add_spawners_count();
            copies.emplace(&model, task.get());
        }
        return task;
    }

    /// Only CPU tasks get a callable with a destructor, since that costs a trip to a host worker.
    [[nodiscard]] Job job_for(Runtime& runtime, const Bundle& bundle) const {
        const Task& first = *bundle.members.front().task;
        if (!bundle.host_plan)
            return {[&runtime](SchedTask&) { spawn_members(runtime, nullptr); }, first.file, first.line};
        auto on_host = [&runtime, tape = shared_from_this(),
                        replay = std::unique_ptr<HostReplay>()](SchedTask&) mutable {
            const Frame& frame = *Frame::current(runtime);
            if (replay || frame.task.family.is_ordered_by_core) return spawn_members(runtime, replay.get());
            replay = std::make_unique<HostReplay>(frame.task, frame.worker.index);
        };
        return {std::move(on_host), first.file, first.line};
    }

    static CountedTask task_for(Job& job, const std::shared_ptr<Bundle>& bundle, Where where) {
        const Task& first = *bundle->members.front().task;
        CountedTask task(&first.runtime->create(job, bundle->parts));
        task->kernel = bundle->one_of_each_command.empty() ? nullptr : first.kernel;
        task->where = where;
        task->group = first.group;
        task->group_generation = first.group_generation;
        task->more().role = role::Replay{bundle};
        return task;
    }

    /// If it is refused, spawning the members finds the one at fault.
    bool try_spawn(Runtime& runtime, const std::shared_ptr<Bundle>& bundle, Task& handle) const {
        // A trace shows each CPU task with the tasks that it really follows.
        if (bundle->is_unsuited || (bundle->host_plan && runtime.tracer() != nullptr)) return false;
        Job job = job_for(runtime, *bundle);
        const CountedTask task =
            task_for(job, bundle, bundle->host_plan ? CPU_ANY : bundle->members.front().task->where);
        try {
            for (const Task* member : bundle->one_of_each_command) check_devices(*member, runtime.devices());
            runtime.spawn(*task);
        } catch (const Error&) {
            return false;
        }
        add_to_replay(handle, *task);
        return true;
    }

    CountedTask anchor_; ///< It keeps the runtime, also where there are no tasks to do so.
    std::vector<std::shared_ptr<const Task>> tasks_;
    std::set<const Task*> awaited_;
    /// By the index of the first member. Of several that start together, each serves if those before are unsuited.
    std::multimap<std::size_t, std::shared_ptr<Bundle>> bundles_;
    mutable std::once_flag has_loop_;
    mutable std::shared_ptr<Bundle> loop_; ///< Made by the first `spawn_while`.
};

} // namespace ceria::detail

namespace ceria {

Recording TaskManager::record(const std::function<void()>& function) {
    detail::Recorder recorder(*runtime_);
    function();
    return Recording(std::make_shared<const detail::Tape>(*runtime_, recorder.finish()));
}

HTask Recording::spawn() const {
    return tape_ ? HTask(*tape_->spawn().release()) : HTask();
}

HTask Recording::spawn_while(const detail::Argument& flag, std::uint64_t most) const {
    return tape_ ? HTask(*tape_->spawn_while(flag, most).release()) : HTask();
}

std::size_t Recording::size() const {
    return tape_ ? tape_->size() : 0;
}

} // namespace ceria
