#include "api/Preparation.h"

#include "api/BufferTable.h"
#include "api/Runtime.h"
#include "cpu/Parameters.h"
#include "graph/Group.h"
#include "graph/Overlaps.h"
#include "support/Counted.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace ceria::detail {

namespace {

[[noreturn]] void refuse_manager(const Task& task) {
    throw error_in<UsageError>(task, "it names a Buffer of another manager");
}

[[noreturn]] void refuse_count(const Task& task, const Argument& argument, bool is_too_many) {
    const std::size_t number = task.accesses.size() + 1;
    throw error_in<ArgumentError>(
        task, is_too_many
                  ? fmt::format("argument {} has {} elements, more than any memory holds", number, argument.count)
                  : fmt::format("argument {} is a null pointer with a count of {}", number, argument.count));
}

[[gnu::noinline, gnu::flatten]] void add_particulars(Task& task, Access& access, const Argument& argument,
                                                     std::size_t most) {
    ArgumentExtras& extras = task.more_for_arguments();
    extras.particulars.reserve(most);
    const Grid& grid = argument.grid;
    const Region region = grid.ld == 0 ? Region{access.begin(), access.bytes}
                                       : Region::of_grid(access.begin(), grid, argument.type->size);
    Particulars& particulars = extras.particulars.emplace_back(region, argument.buffer, grid);
    access.particulars = &particulars;
    ++task.particular_arguments;
    if (grid.attachment.exists()) extras.has_attachments = true;
    access.kind = !region.has_gaps() ? Access::Kind::particular
                  : grid.keeps_pitch ? Access::Kind::pitched
                                     : Access::Kind::gapped;
    if (argument.reducer == nullptr) return;
    particulars.reducer = *argument.reducer;
    task.reduces = extras.folding.is_used = true;
    // A list points at the identity, so a task that owns that must last as one with settings does.
    if (particulars.reducer.use_count() != 0) task.more();
}

/// Of the last argument.
[[gnu::noinline]] void note_commuting(Task& task) {
    if (!task.commutes) task.commuting = 0;
    task.commutes = true;
    if (const std::size_t index = task.accesses.size() - 1; index < 32) task.commuting |= 1U << index;
}

/// Gives a task its accesses, one after the other.
class AccessWriter {
public:
    /// `most` is how many the task will have.
    AccessWriter(Task& task, std::size_t most) : task_(task), most_(most) {}

    [[nodiscard]] std::size_t bytes_of(const Argument& argument) const {
        const std::size_t size = argument.type->size;
        // Two numbers of 24 bits cannot be too much.
        if ((argument.count | size) >> 24U != 0 && size != 0 && argument.count > largest_range / size) [[unlikely]]
            refuse_count(task_, argument, true);
        return argument.count * size;
    }

    [[gnu::always_inline]] Access& add_range(const Argument& argument) {
        const std::size_t bytes = bytes_of(argument);
        BufferState* const buffer = argument.buffer;
        if (argument.data == nullptr && bytes != 0) refuse_count(task_, argument, false);
        const bool is_new = buffer != counted_ && buffer != nullptr;
        if (is_new && buffer->runtime.get() != task_.runtime) refuse_manager(task_);
        Access& access = task_.accesses.emplace_back(
            *argument.type, argument.mode, static_cast<std::byte*>(const_cast<void*>(argument.data)), bytes, buffer);
        access.act_by_mode();
        if (is_new) {
            (counted_ = buffer)->add_task();
            task_.holds_buffers = true;
        }
        if ((address_of(argument.reducer) | argument.grid.ld) != 0 || argument.grid.attachment.exists())
            add_particulars(task_, access, argument, most_);
        if (argument.commutes) [[unlikely]]
            note_commuting(task_);
        return access;
    }

private:
    Task& task_;
    std::size_t most_;
    BufferState* counted_ = nullptr; ///< The last Buffer named. `give_up_buffers` goes the same way.
};

bool is_big_value(const Argument& argument) {
    return argument.mode == Mode::value && argument.type->size > Access::inline_bytes;
}

void store_big_values(Task& task, std::span<const Argument> arguments) {
    AlignedBytes& values = task.more_for_arguments().values;
    std::size_t room = 0;
    for (const Argument& argument : arguments)
        room += is_big_value(argument) ? argument.type->size + widest_alignment : 0;
    values.resize(room);
    std::size_t offset = 0;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (!is_big_value(arguments[i])) continue;
        Access& access = task.accesses[i];
        access.data = values.data() + offset;
        std::memcpy(access.data, arguments[i].data, access.bytes);
        offset += round_up(access.bytes, widest_alignment);
    }
}

inline void resolve_command(Task& task, Registry& registry) {
    if (!task.has_command) {
        task.function = &task.callable;
        return;
    }
    if (task.internal_work() != InternalWork::none) return;
    const Registry::Command& command = registry.find(task.command);
    task.function = command.function.load(std::memory_order_acquire);
    task.kernel = command.kernel.load(std::memory_order_acquire);
    if (task.function == nullptr && task.kernel == nullptr) {
        throw error_in<UsageError>(task, fmt::format("command {} is not registered: call register_task or "
                                                     "gpu_register_task first",
                                                     task.command));
    }
}

inline void check_worker(Task& task, unsigned cpu_workers) {
    const Where where = task.where;
    const bool is_numbered = where.index != Where::any_index;
    if (where.kind == Where::Kind::host)
        throw error_in<UsageError>(task, "HOST is a place for data: set it to CPU_ANY");
    if (where.kind == Where::Kind::gpu) {
        if (task.kernel == nullptr) throw error_in<NoWorker>(task, "it is set to a device, but it has no kernel");
        if (is_numbered && where.index < 0)
            throw error_in<NoWorker>(task, fmt::format("there is no gpu({})", where.index));
        task.function = nullptr;
    } else if (where.kind != Where::Kind::any && task.function == nullptr) {
        throw error_in<NoWorker>(task, "it is set to a host worker, but its command has no CPU function");
    } else if (is_numbered && (where.kind != Where::Kind::cpu || static_cast<unsigned>(where.index) >= cpu_workers)) {
        throw error_in<NoWorker>(task, fmt::format("it is set to cpu({}), but the manager has {}", where.index,
                                                   counted(cpu_workers, "CPU worker")));
    }
}

void check_no_gap(const Task& task, const char* setter, std::size_t index, bool is_set) {
    if (is_set) return;
    throw error_in<ArgumentError>(task,
                                  fmt::format("{}({}, ...) is missing, though a higher index is set", setter, index));
}

[[gnu::noinline]] void lay_out_indexed(Task& task) {
    const IndexedForm& form = task.extras->indexed;
    AccessWriter writer(task, form.inputs.size() + form.outputs.size());
    drop_buffers(task);
    task.accesses.clear();
    task.extras->particulars.clear();
    for (std::size_t i = 0; i < form.params.size(); ++i) check_no_gap(task, "set_param", i, form.params_set[i]);
    // The params are the task's own bytes, so they order nothing.
    if (!form.params.empty()) writer.add_range(in(form.params)).reads = false;

    for (std::size_t i = 0; i < form.inputs.size(); ++i) {
        Argument input = form.inputs[i];
        check_no_gap(task, "set_inData", i, input.type != nullptr);
        if (form.flip && !input.is_writable) {
            throw error_in<ArgumentError>(task, fmt::format("flip() makes input {} an output, but it is const", i));
        }
        if (form.flip) input.mode = Mode::inout;
        writer.add_range(input);
    }
    for (std::size_t i = 0; i < form.outputs.size(); ++i) {
        const Argument& output = form.outputs[i];
        if (!form.flip) {
            check_no_gap(task, "set_outData", i, output.type != nullptr);
            writer.add_range(output);
        } else if (output.type != nullptr &&
                   (i >= form.inputs.size() || output.data != form.inputs[i].data ||
                    output.count * output.type->size > form.inputs[i].count * form.inputs[i].type->size)) {
            throw error_in<ArgumentError>(
                task, fmt::format("flip() makes the inputs the outputs, but output {} is another range", i));
        }
    }
}

/// A kernel gets an image or a symbol as memory of its own, so those could not alias anything as they would on the
/// host.
[[gnu::noinline]] void check_attachments_stand_apart(const Task& task) {
    for (const Access& attached : task.accesses) {
        if (!attached.attachment().exists()) continue;
        for (const Access& other : task.accesses) {
            if (&other == &attached || !other.is_range() || !(attached.is_output() || other.is_output()) ||
                attached.bytes == 0 || other.bytes == 0 || !attached.region().meets(other.region()))
                continue;
            const auto number = [&](const Access& access) { return &access - task.accesses.data() + 1; };
            throw error_in<ArgumentError>(
                task, fmt::format("argument {} is {}, so it cannot share written bytes with argument {}",
                                  number(attached), attached.is_image() ? "an image" : "a symbol", number(other)));
        }
    }
}

/// Adds up the task's extent, and sees to any ranges that overlap.
[[gnu::always_inline]] inline void look_over_ranges(Task& task, Registry& registry) {
    if (const Overlaps overlaps = find_overlaps(task); !overlaps.empty()) {
        if (task.has_extras && task.extras->has_attachments) check_attachments_stand_apart(task);
        const bool has_dropped_function = task.function == nullptr && task.has_command;
        settle_overlaps(task, overlaps,
                        has_dropped_function ? registry.find(task.command).function.load() : task.function);
    }
    std::size_t extent = 0;
    bool may_pack = false;
    for (const Access& access : task.arguments()) {
        extent += access.has_particulars() ? access.device_bytes() : access.bytes;
        may_pack = may_pack || (access.has_particulars() && access.may_have_stand_in());
    }
    task.extent = extent;
    if (may_pack && task.may_use_device()) task.extras->packer = &registry.packer();
}

[[gnu::noinline]] void find_fold_kernels(Task& task, Registry& registry) {
    auto& kernels = task.extras->folding.kernels;
    kernels.clear();
    for (const Access& access : task.accesses) {
        if (access.mode != Mode::reduce) continue;
        const Fold fold = access.particulars->reducer->kind();
        if (fold == Fold::other || access.bytes > INT32_MAX * access.type->size || access.region().has_planes())
            return kernels.clear();
        if (access.bytes != 0) kernels.push_back(&registry.fold(fold, access.type->scalar));
    }
}

/// `budget` is the largest among the devices that could run the task, or 0 if there is none.
[[gnu::noinline]] void check_budget(const Task& task, std::size_t devices, std::uint64_t budget) {
    if (budget == 0) throw no_device_error(task, devices);
    std::uint64_t bytes = 0;
    for (const Access& access : task.accesses) {
        const bool is_programs = access.buffer() != nullptr && access.buffer()->anchorage;
        bytes += access.is_ordered() && !is_programs ? access.bytes : 0;
    }
    if (bytes > budget && !task.is_empty) throw over_budget_error(task, bytes, budget);
}

[[noreturn]] void refuse_wait(const Task& task, const Task& awaited) {
    const char* const cause =
        awaited.state == Task::State::recorded ? "belongs to a recording that it is not in" : "has not been spawned";
    throw error_in<UsageError>(task, fmt::format("it waits for {}, which {}", describe(awaited), cause));
}

[[gnu::noinline]] void check_waits(const Task& task) {
    for (const Task* awaited : task.waits()) {
        const Task::State state = awaited->state.load(std::memory_order_acquire);
        if (state == Task::State::created || state == Task::State::recorded) refuse_wait(task, *awaited);
        if (state == Task::State::spawned && task.parent != nullptr && awaited->parent != task.parent) {
            throw error_in<UsageError>(
                task,
                fmt::format("a child task can wait only for its siblings, and {} is not one", describe(*awaited)));
        }
    }
}

void check_group(const Task& task) {
    const Group& group = *task.group;
    if (group.generation.load(std::memory_order_relaxed) != task.group_generation ||
        (group.is_closed.load(std::memory_order_relaxed) &&
         !(task.parent != nullptr && task.parent->group == &group))) {
        throw error_in<UsageError>(task, "its TaskGroup has ended");
    }
    if (group.owner != nullptr && task.parent != group.owner && task.ancestor_at(group.owner_depth) != group.owner) {
        throw error_in<UsageError>(task,
                                   "its TaskGroup was made inside a task, and holds only that task's descendants");
    }
}

[[gnu::always_inline]] inline void resolve(Task& task, Registry& registry, unsigned cpu_workers) {
    resolve_command(task, registry);
    if (task.where != ANY) check_worker(task, cpu_workers);
    if (task.is_indexed()) {
        lay_out_indexed(task);
    } else if (!task.has_range && !task.accesses.empty() && task.may_use_device() &&
               task.kernel->with_source() != nullptr) {
        throw error_in<ArgumentError>(
            task, "a kernel needs an ND-range: call NDrange(...), or no_NDrange() for one work item");
    }
    if (task.function != nullptr) {
        if (!task.has_range && is_split(task) && !task.accesses.empty() && !task.is_indexed()) {
            throw error_in<ArgumentError>(task, "a function that takes a Block needs an ND-range: call NDrange(...)");
        }
        if (!task.accesses.empty() || !task.function->type().parameters.empty()) check_parameters(task);
    }
    look_over_ranges(task, registry);
}

/// Its members were checked when they were recorded, and its ranges are disjoint.
[[gnu::noinline]] void prepare_bundle(Task& task) {
    for (Access& access : task.accesses) {
        access.reads = access.mode != Mode::overwrite;
        access.writes = access.is_output();
    }
    task.function = &task.callable;
    task.may_relay = false;
    // It is its members that are cancelled.
    task.set(Task::committed);
    if (task.group != nullptr) check_group(task);
}

} // namespace

void keep_buffer(Task& task, const Argument& argument) {
    if (argument.buffer == nullptr) return;
    if (argument.buffer->runtime.get() != task.runtime) refuse_manager(task);
    argument.buffer->add_task();
    std::shared_ptr<BufferState> count(argument.buffer, [](BufferState* buffer) { buffer->drop_tasks(1); });
    task.more().indexed.buffers.push_back(std::move(count));
}

void drop_buffers(Task& task) {
    give_up_buffers(task, [](BufferState& buffer) { buffer.drop_tasks(1); });
}

void set_arguments(Task& task, std::span<const Argument> arguments) {
    bool has_big_values = false;
    AccessWriter writer(task, arguments.size());
    for (const Argument& argument : arguments) {
        if (argument.mode >= Mode::in && argument.mode <= Mode::reduce) {
            writer.add_range(argument);
            continue;
        }
        Access& access =
            task.accesses.emplace_back(*argument.type, argument.mode, nullptr, writer.bytes_of(argument), nullptr);
        if (argument.mode == Mode::local) {
            task.has_locals = true;
        } else if (argument.mode == Mode::scratch) {
            task.more_for_arguments().scratch.is_used = true;
        } else if (is_big_value(argument)) {
            has_big_values = true;
        } else {
            copy_small(access.value.data(), argument.data, access.bytes);
        }
    }
    if (has_big_values) store_big_values(task, arguments);
}

void check_devices(const Task& task, DeviceSet& devices) {
    const bool is_numbered = task.where.index != Where::any_index;
    if (!devices.has_found()) {
        if (task.where.index <= 0) return;
        task.runtime->found_devices();
    }
    const std::size_t first = is_numbered ? task.where.index : 0;
    const std::size_t end = is_numbered ? std::min(first + 1, devices.count()) : devices.count();

    std::uint64_t budget = 0;
    for (std::size_t device = first; device < end; ++device) {
        if (!task.kernel->runs_with(devices.apis(device))) continue;
        budget = std::max(budget, devices.budget(device));
        if (task.extent <= budget) return;
    }
    check_budget(task, devices.count(), budget);
}

void join_posts_group(Task& task, const Frame& frame) {
    if (task.group != nullptr) return;
    task.group = frame.task.group;
    task.group_generation = frame.task.group_generation;
}

void prepare_to_record(Task& task, Registry& registry, unsigned cpu_workers,
                       const std::function<bool(const Task&)>& is_fellow) {
    resolve(task, registry, cpu_workers);
    if (task.has_reductions() && task.may_use_device()) find_fold_kernels(task, registry);
    for (const Task* awaited : task.waits()) {
        const Task::State state = awaited->state.load(std::memory_order_acquire);
        if (state == Task::State::created || (state == Task::State::recorded && !is_fellow(*awaited)))
            refuse_wait(task, *awaited);
    }
}

void prepare(Task& task, Registry& registry, unsigned cpu_workers, const Frame* frame) {
    if (task.bundle() != nullptr) return prepare_bundle(task);
    resolve(task, registry, cpu_workers);
    if (task.has_reductions() && task.may_use_device()) find_fold_kernels(task, registry);

    const bool from_post = frame != nullptr && frame->in_post;
    if (from_post && frame->task.is_of_bundle() && task.internal_work() == InternalWork::none) {
        throw error_in<UsageError>(task,
                                   "a post inside spawn_while() cannot spawn, since later tasks have been ordered "
                                   "by the loop's ranges alone: record this task too");
    }
    task.parent = nullptr;
    if (Task* const parent = Frame::parent_in(frame)) task.set_parent(*parent);
    if (task.parent != nullptr && task.is_set_to_one_cpu()) {
        throw error_in<UsageError>(task,
                                   "a child task cannot be set to cpu(i), since that worker may be waiting for it");
    }
    task.may_relay = task.parent == nullptr && task.needs_any_one_cpu() && !task.has_reductions() &&
                     task.internal_work() == InternalWork::none;
    if (task.has_waits) check_waits(task);
    if (task.group != nullptr && !(from_post && task.group == frame->task.group)) check_group(task);
    task.epoch = from_post ? frame->task.epoch : 0;
}

} // namespace ceria::detail
