#include "schedule/LaunchWriter.h"

#include "gpu/Fusion.h"

#include <algorithm>
#include <cstring>

namespace ceria::detail {

namespace {

/// Listing this many groups in a flat table costs about as much as a command, which could yet gather like tasks.
constexpr std::uint32_t most_groups_mixed_at_once = 256;

/// Whether a device that works in place cannot give a kernel the range where it is. One that may never end must not.
bool is_repacked(const Task& task, const Binding::Range& range, DeviceAddress address) {
    return lacks_stand_in(task.accesses[range.carrier], address) || task.has_timeout() ||
           (address.offset() & (range.alignment - 1)) != 0;
}

/// A row is a few whole words, which is too little for a call of `memcpy`.
void append_row(command::Invocation& invocation, std::span<const std::byte> row) {
    std::byte* const to = invocation.add_row();
    for (std::size_t at = 0; at < row.size(); at += sizeof(std::uint64_t))
        std::memcpy(to + at, &row[at], sizeof(std::uint64_t));
    prefetch_ahead(invocation.rows);
}

[[gnu::noinline]] void measure_row(const Task& task, const Binding& binding, command::Invocation& invocation) {
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        invocation.widen_operand(range.argument, access.extent(), access.writes);
    }
    ++invocation.measured_tasks;
}

} // namespace

[[gnu::always_inline]] inline void LaunchWriter::put_offsets(const Binding& binding,
                                                             std::span<const DeviceAddress> addresses) {
    std::byte* const row = row_.data();
    const DeviceAddress* address = addresses.data();
    for (const Binding::Range& range : binding.ranges) {
        const std::uint64_t offset = address++->offset();
        std::memcpy(row + range.row_offset, &offset, sizeof offset);
    }
}

[[gnu::always_inline]] inline void LaunchWriter::set_operands(const Task& task, const Binding& binding,
                                                              std::span<const DeviceAddress> addresses,
                                                              command::Invocation& invocation) const {
    const DeviceAddress* address = addresses.data();
    for (const Binding::Range& range : binding.ranges) {
        Operand& operand = invocation.operands[range.argument];
        describe_operand(task, *binding.kernel, range, *address++, operand);
        operand.is_repacked = in_place_ && is_repacked(task, range, operand.address);
    }
}

void LaunchWriter::describe_alone(const Task& task, const Binding& binding, std::span<const DeviceAddress> addresses,
                                  command::Launch& launch) {
    describe_launch(task, binding, launch);
    set_operands(task, binding, addresses, launch);
    put_offsets(binding, addresses);
    append_row(launch, row_);
}

CommandIndex LaunchWriter::add(const Task& task, const Binding& binding, std::span<const DeviceAddress> addresses,
                               std::uint32_t timed_from) {
    put_offsets(binding, addresses);
    Open& like = like_[(address_of(&binding) / alignof(Binding) + commands_.level() / 2) % like_.size()];
    CommandIndex index = like.command;
    command::Invocation* invocation = like_launch_of(like, task, binding, addresses);
    if (invocation != nullptr) {
        commands_.join(index);
    } else {
        index = find_command(task, binding, addresses, timed_from == 1, like);
        invocation = commands_[index].invocation();
    }
    if (has_had_attachments_ && invocation->tasks != 0) [[unlikely]]
        measure_row(task, binding, *invocation);
    invocation->timed_from = std::min(invocation->timed_from, timed_from);
    append_row(*invocation, row_);
    return index;
}

[[gnu::noinline]] CommandIndex LaunchWriter::find_command(const Task& task, const Binding& binding,
                                                          std::span<const DeviceAddress> addresses, bool is_timed,
                                                          Open& like) {
    const FlatShare& share = binding.flat;
    if (share.groups == 0 || share.groups > most_groups_mixed_at_once || is_timed)
        return (like = add_command(task, binding, addresses)).command;

    const std::size_t hash = address_of(binding.kernel) / alignof(Kernel) + 7 * share.local[0] + 13 * share.local[1];
    Open& flat = flat_[(hash + commands_.level() / 2) % flat_.size()];
    // Tasks with other predecessors would wait for each other's, and are too few to pay for a mixed launch's arrays.
    const bool may_mix = !commands_.follows_commands() || flat.edges == commands_.digest_of_edges();
    command::Launch* const launch = may_mix ? flat_launch_of(flat, task, binding, addresses) : nullptr;
    if (launch == nullptr) return (flat = like = add_command(task, binding, addresses)).command;
    // Two like tasks in a row may be the start of a flood, which needs no entries in the table.
    if (flat.is_of(task, binding)) return (like = add_command(task, binding, addresses)).command;
    add_shape(*launch, shape_of(task, binding), share);
    commands_.join(flat.command);
    flat = {&binding, binding.version, flat.list, flat.level, flat.command, flat.most_tasks, task.offset(), flat.edges};
    return flat.command;
}

/// A binding fixes all else that the tasks of one command must share.
[[gnu::always_inline]] inline command::Launch*
LaunchWriter::like_launch_of(const Open& open, const Task& task, const Binding& binding,
                             std::span<const DeviceAddress> addresses) const {
    command::Launch* const launch = open.is_of(task, binding) ? launch_of(open, task, binding, addresses) : nullptr;
    return launch == nullptr || launch->is_mixed() ? nullptr : launch;
}

command::Launch* LaunchWriter::flat_launch_of(const Open& open, const Task& task, const Binding& binding,
                                              std::span<const DeviceAddress> addresses) const {
    if (!binding.may_be_flat()) return nullptr;
    command::Launch* const launch = launch_of(open, task, binding, addresses);
    if (launch == nullptr || !has_room_for(*launch, binding.flat)) return nullptr;
    for (std::size_t i = 0; task.has_locals && i < task.accesses.size(); ++i) {
        if (task.accesses[i].mode == Mode::local && task.accesses[i].bytes != launch->operands[i].bytes) return nullptr;
    }
    return launch;
}

[[gnu::always_inline]] inline command::Launch* LaunchWriter::launch_of(const Open& open, const Task& task,
                                                                       const Binding& binding,
                                                                       std::span<const DeviceAddress> addresses) const {
    if (open.list != commands_.list().number || open.level != commands_.level()) return nullptr;
    auto* const launch = std::get_if<command::Launch>(&commands_[open.command].work);
    if (launch == nullptr || launch->kernel != binding.kernel || launch->tasks >= open.most_tasks) return nullptr;
    const Operand* const operands = launch->operands.data();
    const DeviceAddress* address = addresses.data();
    for (const Binding::Range& range : binding.ranges) {
        if (!address++->shares_arena_with(operands[range.argument].address)) return nullptr;
    }
    for (std::size_t i = 0; in_place_ && i < addresses.size(); ++i) {
        if (is_repacked(task, binding.ranges[i], addresses[i])) return nullptr;
    }
    return launch;
}

LaunchWriter::Open LaunchWriter::add_command(const Task& task, const Binding& binding,
                                             std::span<const DeviceAddress> addresses) {
    Open open{&binding, binding.version, commands_.list().number,    commands_.level(), 0,
              0,        task.offset(),   commands_.digest_of_edges()};
    if (binding.kernel->native != nullptr) {
        auto& call = commands_.add<command::Call>();
        describe_invocation(task, binding, call);
        set_operands(task, binding, addresses, call);
        commands_.list().has_natives = true;
    } else {
        auto& launch = commands_.add<command::Launch>();
        describe_launch(task, binding, launch);
        set_operands(task, binding, addresses, launch);
        has_had_attachments_ = has_had_attachments_ || binding.kernel->signature.has_attachments;
        // Whether attachments are alike is for `fuse_launches` to see.
        open.most_tasks = binding.kernel->signature.has_attachments ? 1 : most_tasks_in(launch);
    }
    open.command = commands_.last();
    return open;
}

} // namespace ceria::detail
