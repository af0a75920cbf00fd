#include "schedule/FoldWriter.h"

#include <algorithm>
#include <cstring>

namespace ceria::detail {

namespace {

enum FoldParameter : std::size_t { Target, Copies, Stride, CopyCount, Elements, fold_parameters };

constexpr std::size_t most_open = 16;
constexpr std::size_t group_size = 64;

template <class T>
void set(command::Launch& fold, FoldParameter parameter, T value) {
    std::memcpy(&fold.rows[fold.kernel->signature.parameters[parameter].row_offset], &value, sizeof value);
}

} // namespace

void describe_fold(Kernel& kernel, const Access& reduction, command::Launch& launch) {
    const std::size_t elements = reduction.bytes / reduction.type->size;
    const std::size_t local = std::min(group_size, kernel.signature.max_rewritten_group_size);
    launch.kernel = &kernel;
    launch.shape = {{(elements + local - 1) / local * local, 1, 1}, {static_cast<std::uint32_t>(local), 1, 1}};
    launch.form = Form::rewritten;
    launch.tasks = 1;
    launch.operands.resize(fold_parameters);
    launch.operands[Target] = {{}, reduction.bytes, true};
    launch.operands[Copies] = {{}, reduction.bytes};
    launch.rows.resize(kernel.signature.row_size);
    set(launch, CopyCount, std::uint32_t{1});
    set(launch, Elements, static_cast<std::uint32_t>(elements));
}

void place_fold(command::Launch& launch, DeviceAddress target, DeviceAddress first_copy) {
    launch.operands[Target].address = target;
    launch.operands[Copies].address = first_copy;
    set(launch, Target, target.offset());
    set(launch, Copies, first_copy.offset());
}

void extend_fold(command::Launch& launch, std::uint32_t copies, std::uint32_t stride) {
    set(launch, CopyCount, copies);
    set(launch, Stride, stride);
}

std::optional<CommandIndex> FoldWriter::join(const Reduction& reduction, std::uint64_t last_writer) {
    const auto is_same = [&](const Open& fold) { return fold.target == reduction.target; };
    const auto fold = std::find_if(open_.rbegin(), open_.rend(), is_same);
    if (fold == open_.rend() || fold->bytes != reduction.access->bytes) return std::nullopt;
    auto& launch = std::get<command::Launch>(commands_[fold->command].work);
    const bool is_next = launch.kernel == reduction.kernel && reduction.copy.arena() == fold->last_copy.arena() &&
                         reduction.copy > fold->last_copy && last_writer == fold->serial;
    const std::uint64_t stride = (reduction.copy.offset() - fold->last_copy.offset()) / reduction.access->type->size;
    if (!is_next || stride > UINT32_MAX || (fold->copies > 1 && stride != fold->stride) ||
        !commands_.raise(fold->command))
        return std::nullopt;

    fold->serial = reduction.serial;
    fold->last_copy = reduction.copy;
    extend_fold(launch, ++fold->copies, fold->stride = static_cast<std::uint32_t>(stride));
    commands_.join(fold->command);
    return fold->command;
}

CommandIndex FoldWriter::add(const Reduction& reduction) {
    auto& launch = commands_.add<command::Launch>();
    describe_fold(*reduction.kernel, *reduction.access, launch);
    place_fold(launch, reduction.target, reduction.copy);

    const CommandIndex command = commands_.last();
    if (open_.size() == most_open) open_.erase(open_.begin());
    open_.push_back({command, reduction.serial, reduction.target, reduction.access->bytes, reduction.copy, 0, 1});
    return command;
}

} // namespace ceria::detail
