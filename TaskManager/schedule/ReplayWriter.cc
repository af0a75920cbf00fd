#include "schedule/ReplayWriter.h"

#include "gpu/Fusion.h"
#include "gpu/TaskList.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ceria::detail {

namespace {

/// Lent memory is freed a list at a time, so a loop of replays goes round a few places.
constexpr std::size_t most_known = 2 * most_lists_sent;

} // namespace

ReplayWriter::ReplayWriter(const Bundle& bundle, bool fuses, bool in_place,
                           const std::function<const Binding&(const Task&)>& bind)
    : bundle_(bundle), fuses_(fuses), in_place_(in_place), least_alignments_(bundle.areas.size(), 1) {
    for (const Bundle::Member& member : bundle.members) {
        const Binding& binding = bind(*member.task);
        // Running the members one by one settles a trial.
        if (binding.is_trial) obstacle_ = std::max(obstacle_, Obstacle::for_now);
        if (binding.is_always_trial || binding.reads_values || binding.kernel->native != nullptr)
            obstacle_ = Obstacle::for_good;
        if (obstacle_ != Obstacle::none) return;
        add(member, binding);
    }
    const auto has_part = [](const Bound& bound) { return bound.launch.kernel->signature.part.exists(); };
    const auto follows = [](const Bundle::Member& member) { return member.level != 0; };
    may_merge_ =
        bundle.has_edges && std::ranges::all_of(members_, has_part) && std::ranges::any_of(bundle.members, follows);
    std::ranges::stable_sort(members_, {}, [](const Bound& bound) { return bound.member->level; });
    if (obstacle_ == Obstacle::none) lay_out_table();
}

void ReplayWriter::add(const Bundle::Member& member, const Binding& binding) {
    const Task& task = *member.task;
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        if (!access.is_ordered()) continue;
        const std::size_t area = bundle_.area_at(access.begin());
        const bool is_aligned = in_place_
                                    ? access.begin() % range.alignment == 0
                                    : (access.begin() - bundle_.areas[area].region.begin) % range.least_alignment == 0;
        if (!is_aligned) obstacle_ = Obstacle::for_good;
        least_alignments_[area] = std::max(least_alignments_[area], range.least_alignment);
    }
    alignment_ = std::max(alignment_, binding.alignment);

    command::Launch launch;
    describe_launch(task, binding, launch);
    launch.tasks = 1;
    launch.rows.resize(binding.kernel->signature.row_size);
    write_values(task, binding, launch.rows.data());
    members_.push_back({&member, std::move(launch), binding.ranges});
}

void ReplayWriter::lay_out_table() {
    std::size_t rows = 0;
    for (Bound& bound : members_) {
        rows += bound.launch.rows.size() + bound.launch.kernel->signature.row_alignment;
        if (!bound.member->task->has_params()) continue;
        const Access& params = bound.member->task->accesses.front();
        params_.resize(bound.params = round_up(params_.size(), alignment_));
        params_.insert(params_.end(), params.data, params.data + params.bytes);
    }
    table_bytes_ = params_.size() + rows;
    // With all ranges in one arena the most tasks fuse. If none does, no room is needed for rows.
    const std::vector<DeviceAddress> anywhere(in_place_ ? 0 : bundle_.areas.size() + 1, {1, 0});
    const command::Replay best = write(anywhere, SIZE_MAX);
    fuses_ = best.launches != members_.size();
    table_bytes_ = fuses_ ? std::max(table_bytes_, best.graph->table.size()) : params_.size();
}

const command::Replay& ReplayWriter::replay_at(std::span<const DeviceAddress> places) {
    const auto known =
        std::ranges::find_if(known_, [&](const Known& one) { return std::ranges::equal(one.places, places); });
    if (known != known_.end()) {
        std::rotate(known_.begin(), known, known + 1);
    } else {
        if (known_.size() == most_known) known_.pop_back();
        known_.push_front({{places.begin(), places.end()}, write(places, table_bytes_)});
    }
    return known_.front().replay;
}

command::Replay ReplayWriter::write(std::span<const DeviceAddress> places, std::size_t most_table_bytes) const {
    const auto graph = std::make_shared<CommandGraph>();
    graph->table.reserve(table_bytes_);
    graph->table.insert(graph->table.end(), params_.begin(), params_.end());
    const DeviceAddress table = in_place_           ? DeviceAddress(0, address_of(graph->table.data()))
                                : table_bytes_ != 0 ? places.back()
                                                    : DeviceAddress();
    command::Replay replay{graph, members_.front().launch.kernel->api};
    std::vector<CommandIndex> command_of(members_.size());
    CommandEdges level;
    CommandEdges after;
    for (const Bound& bound : members_) {
        const Bundle::Member& member = *bound.member;
        if (bundle_.has_edges) {
            after.clear();
            for (const std::uint32_t place : member.earlier) after.push_back(command_of[place]);
        } else if (!level.empty() && member.level != (&bound - 1)->member->level) {
            after.assign(1, static_cast<CommandIndex>(graph->commands.size()));
            graph->commands.push_back({command::Join(), std::exchange(level, {}), 2 * member.level - 1});
        }
        level.push_back(command_of[&member - bundle_.members.data()] =
                            static_cast<CommandIndex>(graph->commands.size()));
        graph->commands.push_back({launch_at(bound, places, table), after, 2 * member.level});
        if (bound.launch.kernel->api != replay.api) replay.api.reset();
    }
    graph->sort();
    graph->thin_edges();
    if (fuses_ && may_merge_) replay.unfused = graph->without_table();
    if (fuses_) fuse_launches(*graph, table, most_table_bytes);
    graph->thin_edges();
    graph->for_each<command::Launch>([&](const command::Launch& launch) { replay.launches += launch.launches(); });
    return replay;
}

command::Launch ReplayWriter::launch_at(const Bound& bound, std::span<const DeviceAddress> places,
                                        DeviceAddress table) const {
    const auto place_of = [&](const Access& access) -> DeviceAddress {
        if (access.bytes == 0) return {};
        if (!access.is_ordered()) return table + bound.params;
        if (in_place_) return {0, access.begin()};
        const std::size_t area = bundle_.area_at(access.begin());
        return places[area] + (access.begin() - bundle_.areas[area].region.begin);
    };
    command::Launch launch = bound.launch;
    for (const Binding::Range& range : bound.ranges) {
        const Access& access = bound.member->task->accesses[range.carrier];
        const DeviceAddress address = place_of(access);
        launch.operands[range.argument] = {address, access.bytes, access.writes, false, false,
                                           1,       access.bytes, access.bytes};
        const std::uint64_t offset = address.offset();
        std::memcpy(&launch.rows[range.row_offset], &offset, sizeof offset);
    }
    return launch;
}

} // namespace ceria::detail
