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

LaunchShape shape_for(const Kernel& packer, const Pack& pack) {
    const auto local =
        static_cast<std::uint32_t>(std::min<std::size_t>(pack_group_size, packer.signature.max_rewritten_group_size));
    return {{(pack.words + local - 1) / local * local, 1, 1}, {local, 1, 1}};
}

FlatShare share_for(const Kernel& packer, const LaunchShape& shape) {
    return flat_share_of(packer.signature, shape, false, {});
}

/// From the first byte of that end to its last.
std::uint64_t extent_of(const Pack& pack, const Pack::End& end) {
    Region layout = pack.access->region();
    layout.pitch = end.pitch;
    layout.plane_pitch = end.plane_pitch;
    return layout.hull().width;
}

void append_pack(command::Launch& launch, const Pack& pack) {
    const Signature& signature = launch.kernel->signature;
    std::byte* const row = launch.add_row();
    const KernelParameter* const parameters = signature.parameters.data();
    const auto set = [&](PackParameter parameter, auto value) {
        std::memcpy(row + parameters[static_cast<std::size_t>(parameter)].row_offset, &value, sizeof value);
    };
    set(PackParameter::to, pack.to.address.offset());
    set(PackParameter::from, pack.from.address.offset());
    set(PackParameter::count, pack.words);
    set(PackParameter::cols, pack.cols);
    set(PackParameter::rows, pack.rows);
    set(PackParameter::word, pack.word);
    set(PackParameter::to_pitch, pack.to.pitch);
    set(PackParameter::to_plane_pitch, pack.to.plane_pitch);
    set(PackParameter::from_pitch, pack.from.pitch);
    set(PackParameter::from_plane_pitch, pack.from.plane_pitch);
}

/// Readies a launch of `pack` for one more row, if it can take it.
bool make_room_in(command::Launch& launch, const Pack& pack, std::uint32_t most_alike) {
    if (!launch.operands[0].address.shares_arena_with(pack.to.address) ||
        !launch.operands[1].address.shares_arena_with(pack.from.address))
        return false;
    const bool is_alike = !launch.is_mixed() && launch.shape.global[0] - pack.words < launch.shape.local[0];
    if (is_alike) return launch.tasks < most_alike;
    const LaunchShape shape = shape_for(*launch.kernel, pack);
    const FlatShare share = share_for(*launch.kernel, shape);
    if (!has_room_for(launch, share)) return false;
    add_shape(launch, shape, share);
    return true;
}

} // namespace

Pack::Pack(const Access& access, DeviceAddress stand_in, DeviceAddress bytes) : access(&access) {
    const Region region = access.region();
    const Region seen = access.seen_at(0);
    to = {stand_in, seen.pitch, seen.plane_pitch};
    from = {bytes, region.pitch, region.plane_pitch};
    // The widest word in which both ends are aligned throughout. It is no wider than the elements need, so that tiles
    // of one size have one ND-range wherever they lie.
    std::uint64_t bits = widest_word | access.type->alignment | region.width;
    for (const End& end : {to, from}) bits |= end.address.offset() | end.pitch | end.plane_pitch;
    const int shift = std::countr_zero(bits);
    word = 1U << shift;
    words = region.bytes() >> shift;
    cols = region.width >> shift;
    rows = static_cast<std::uint32_t>(region.has_planes() ? region.rows / region.planes : region.rows);
}

void describe_pack(Kernel& packer, const Pack& pack, command::Launch& launch) {
    launch.kernel = &packer;
    launch.form = Form::rewritten;
    launch.shape = shape_for(packer, pack);
    launch.flat = share_for(packer, launch.shape);
    launch.operands.resize(packer.signature.parameters.size());
    launch.operands[0] = {pack.to.address, extent_of(pack, pack.to), true};
    launch.operands[1] = {pack.from.address, extent_of(pack, pack.from)};
    append_pack(launch, pack);
}

CommandIndex PackWriter::add(Kernel& packer, const Pack& pack) {
    const std::size_t hash = commands_.level() / 2 + 7 * pack.to.address.arena() + 13 * pack.from.address.arena();
    Open& open = open_[hash % open_.size()];
    if (open.list == commands_.list().number && commands_[open.command].level == commands_.level()) {
        auto& launch = std::get<command::Launch>(commands_[open.command].work);
        if (launch.kernel == &packer && make_room_in(launch, pack, open.most_tasks)) {
            append_pack(launch, pack);
            commands_.join(open.command);
            return open.command;
        }
    }
    auto& launch = commands_.add<command::Launch>();
    describe_pack(packer, pack, launch);
    open = {commands_.list().number, commands_.last(), most_tasks_in(launch)};
    return open.command;
}

} // namespace ceria::detail
