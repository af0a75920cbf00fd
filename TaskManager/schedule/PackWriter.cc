#include "schedule/PackWriter.h"

#include "gpu/FlatTable.h"
#include "gpu/Fusion.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ceria::detail {

namespace {

/// Those of `program/PackSource.h`.
enum class PackParameter : std::uint8_t {
    to,
    from,
    count,
    cols,
    rows,
    word,
    to_pitch,
    to_plane_pitch,
    from_pitch,
    from_plane_pitch
};

constexpr std::uint32_t pack_group_size = 128;
constexpr std::uint64_t widest_word = 8;

/// The widest in which both ends are aligned throughout. It is no wider than the elements need, so that tiles of one
/// size have one ND-range wherever they lie.
std::uint32_t word_for(const Pack& pack) {
    std::uint64_t bits = widest_word | pack.access->type->alignment | pack.to.layout.width;
    for (const Pack::End* end : {&pack.to, &pack.from})
        bits |= end->address.offset() | end->layout.pitch | end->layout.plane_pitch;
    return 1U << static_cast<unsigned>(std::countr_zero(bits));
}

LaunchShape shape_for(const Kernel& packer, const Pack& pack) {
    const auto local =
        static_cast<std::uint32_t>(std::min<std::size_t>(pack_group_size, packer.signature.max_rewritten_group_size));
    const std::size_t words = pack.to.layout.bytes() / word_for(pack);
    return {{(words + local - 1) / local * local, 1, 1}, {local, 1, 1}};
}

FlatShare share_for(const Kernel& packer, const LaunchShape& shape) {
    return flat_share_of(packer.signature, shape, false, {});
}

void append_pack(command::Launch& launch, const Pack& pack) {
    const Signature& signature = launch.kernel->signature;
    launch.rows.resize(std::size_t{++launch.tasks} * signature.row_size);
    std::byte* const row = &launch.rows[launch.rows.size() - signature.row_size];
    const auto set = [&](PackParameter parameter, auto value) {
        std::memcpy(row + signature.parameters[static_cast<std::size_t>(parameter)].row_offset, &value, sizeof value);
    };
    const Region& to = pack.to.layout;
    const std::uint32_t word = word_for(pack);
    set(PackParameter::to, pack.to.address.offset());
    set(PackParameter::from, pack.from.address.offset());
    set(PackParameter::count, std::uint64_t{to.bytes() / word});
    set(PackParameter::cols, std::uint64_t{to.width / word});
    set(PackParameter::rows, static_cast<std::uint32_t>(to.rows / to.planes));
    set(PackParameter::word, word);
    set(PackParameter::to_pitch, std::uint64_t{to.pitch});
    set(PackParameter::to_plane_pitch, std::uint64_t{to.plane_pitch});
    set(PackParameter::from_pitch, std::uint64_t{pack.from.layout.pitch});
    set(PackParameter::from_plane_pitch, std::uint64_t{pack.from.layout.plane_pitch});
}

/// Readies a launch of `pack` for one more row, if it can take it.
bool make_room_in(command::Launch& launch, const Pack& pack) {
    if (!launch.operands[0].address.shares_arena_with(pack.to.address) ||
        !launch.operands[1].address.shares_arena_with(pack.from.address))
        return false;
    const LaunchShape shape = shape_for(*launch.kernel, pack);
    if (!launch.is_mixed() && shape == launch.shape) return launch.tasks < most_tasks_in(launch);
    const FlatShare share = share_for(*launch.kernel, shape);
    if (!has_room_for(launch, share)) return false;
    add_shape(launch, shape, share);
    return true;
}

} // namespace

command::Launch launch_of(Kernel& packer, const Pack& pack) {
    command::Launch launch;
    launch.kernel = &packer;
    launch.form = Form::rewritten;
    launch.shape = shape_for(packer, pack);
    launch.flat = share_for(packer, launch.shape);
    launch.operands.resize(packer.signature.parameters.size());
    launch.operands[0] = {pack.to.address, pack.to.layout.hull().width, true};
    launch.operands[1] = {pack.from.address, pack.from.layout.hull().width};
    append_pack(launch, pack);
    return launch;
}

CommandIndex PackWriter::add(Kernel& packer, const Pack& pack) {
    const std::size_t hash = commands_.level() / 2 + 7 * pack.to.address.arena() + 13 * pack.from.address.arena();
    Open& open = open_[hash % open_.size()];
    if (open.list == commands_.list().number && commands_[open.command].level == commands_.level()) {
        auto& launch = std::get<command::Launch>(commands_[open.command].work);
        if (launch.kernel == &packer && make_room_in(launch, pack)) {
            append_pack(launch, pack);
            commands_.join(open.command);
            return open.command;
        }
    }
    commands_.add<command::Launch>() = launch_of(packer, pack);
    open = {commands_.list().number, commands_.last()};
    return open.command;
}

} // namespace ceria::detail
