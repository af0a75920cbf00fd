#include "schedule/ReplayWriter.h"

#include "gpu/Fusion.h"
#include "gpu/TaskList.h"
#include "gpu/Unfolding.h"
#include "schedule/FoldWriter.h"
#include "schedule/PackWriter.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ceria::detail {

namespace {

/// Memory is freed a list at a time, so a loop of replays goes round as many places as the lists in flight hold.
std::size_t most_known(std::size_t members) {
    return 2 * most_lists_sent * std::min<std::size_t>(1 + full_list_tasks / members, 16);
}

/// Each level of a bundle has these among the commands: a join, the packs, the steps themselves and the unpacking.
enum class Tier : std::uint8_t { join, pack, step, unpack };

std::uint32_t level_of(const Bundle::Step& step, Tier tier) {
    return 4 * step.level + static_cast<std::uint32_t>(tier);
}

/// A native function's task is described as a launch is, up to here.
Command::Work work_of(command::Launch launch) {
    if (launch.kernel->native == nullptr) return launch;
    return command::Call{std::move(static_cast<command::Invocation&>(launch)), nullptr};
}

} // namespace

ReplayWriter::ReplayWriter(const Bundle& bundle, Ways ways, const OwnKernels& own,
                           const std::function<const Binding&(const Task&)>& bind)
    : bundle_(bundle), fuses_(ways.fuses), in_place_(ways.in_place), may_repeat_(ways.repeats && !ways.in_place),
      packers_(own.packers), least_alignments_(bundle.areas.size(), 1), has_values_(bundle.parts.size()) {
    for (const Bundle::Member& member : bundle.members) {
        const Binding& binding = bind(*member.task);
        // Running the members one by one settles a trial.
        if (binding.is_trial) obstacle_ = std::max(obstacle_, Obstacle::for_now);
        const NativeFunction* const native = binding.kernel->native;
        has_calls_ = has_calls_ || native != nullptr;
        if (binding.is_always_trial || (native != nullptr && !native->is_capturable)) obstacle_ = Obstacle::for_good;
        if (obstacle_ != Obstacle::none) return;
        add(member, binding);
    }
    for (std::size_t i = 0; i < own.folds.size(); ++i) add(bundle.folds[i], *own.folds[i]);
    launches_ += steps_.size();
    const auto has_part = [](const Bound& bound) { return bound.launch.kernel->signature.part.exists(); };
    const auto follows = [](const Bound& bound) { return bound.step->level != 0; };
    may_merge_ = bundle.has_edges && std::ranges::all_of(steps_, has_part) && std::ranges::any_of(steps_, follows);
    std::ranges::stable_sort(steps_, {}, [](const Bound& bound) { return bound.step->level; });
    for (std::size_t i = 0; i < steps_.size(); ++i) {
        if (!steps_[i].from_memory.empty()) value_readers_.push_back(i);
    }
    if (obstacle_ == Obstacle::none) lay_out_table();
}

Load ReplayWriter::load() {
    return {&time_, launches_ <= most_unfolded_commands ? waves_of_a_launch : 1};
}

bool ReplayWriter::suits_joined_form() const {
    const Bundle* const joined = bundle_.joined.get();
    for (std::size_t i = 0; joined != nullptr && i < bundle_.areas.size(); ++i) {
        const std::uintptr_t begin = bundle_.areas[i].region.begin;
        if ((begin - joined->areas[joined->area_at(begin)].region.begin) % least_alignments_[i] != 0) return false;
    }
    for (std::size_t i = 0; i < has_values_.size(); ++i) {
        if (has_values_[i] && bundle_.joins_part_at(address_of(bundle_.parts[i].data))) return false;
    }
    return joined != nullptr;
}

void ReplayWriter::add(const Bundle::Member& member, const Binding& binding) {
    const Task& task = *member.task;
    std::vector<const Access*> stood_for;
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        if (range.owns_copy && (access.mode == Mode::scratch || access.may_have_stand_in())) {
            in_scratch_[&access] = scratch_bytes_ = round_up(scratch_bytes_, binding.alignment);
            scratch_bytes_ += access.extent();
            if (access.is_ordered()) stood_for.push_back(&access);
            if (access.is_ordered()) launches_ += access.reads && access.writes ? 2 : 1;
        }
        if (!access.is_ordered() || access.mode == Mode::reduce || access.may_have_stand_in()) continue;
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
    steps_.push_back({&member, static_cast<Bundle::StepId>(steps_.size()), std::move(launch), binding.ranges, 0,
                      std::move(stood_for)});
    add_values(steps_.back(), task, binding);
}

void ReplayWriter::add_values(Bound& bound, const Task& task, const Binding& binding) {
    for (const Binding::Value& value : binding.values) {
        const Access& access = task.accesses[value.argument];
        if (!access.is_range()) {
            write_value(task, *binding.kernel, value, bound.launch.rows.data());
            continue;
        }
        const std::size_t part = bundle_.part_at(access.begin());
        // The values are read before any member runs.
        if (bundle_.parts[part].mode != Mode::in || part != bundle_.part_at(access.end() - 1))
            obstacle_ = Obstacle::for_good;
        has_values_[part] = true;
        bound.from_memory.push_back(value);
    }
}

void ReplayWriter::read_values() {
    values_.clear();
    for (const std::size_t reader : value_readers_) {
        Bound& bound = steps_[reader];
        const Task& task = *bundle_.members[bound.id].task;
        for (const Binding::Value& value : bound.from_memory) {
            write_value(task, *bound.launch.kernel, value, bound.launch.rows.data());
            const Access& access = task.accesses[value.argument];
            values_.insert(values_.end(), access.contents(), access.contents() + access.bytes);
        }
    }
}

/// The private copies lie in the table, so that its upload fills them. Call it once the members have been added.
void ReplayWriter::add(const Bundle::Fold& fold, Kernel& kernel) {
    const Access& target = fold.target();
    std::uint32_t alignment = target.type->alignment;
    std::uint32_t& of_area = least_alignments_[bundle_.area_at(target.begin())];
    of_area = std::max(of_area, alignment);
    if ((target.begin() - bundle_.areas[bundle_.area_at(target.begin())].region.begin) % alignment != 0)
        obstacle_ = Obstacle::for_good;
    for (const auto& [member, access] : fold.copies) {
        for (const Binding::Range& range : steps_[member].ranges) {
            if (&bundle_.members[member].task->accesses[range.carrier] == access)
                alignment = std::max(alignment, range.least_alignment);
        }
    }

    const auto id = static_cast<Bundle::StepId>(Bundle::first_fold + (&fold - bundle_.folds.data()));
    const std::size_t first = round_up(params_.size(), std::max<std::size_t>(alignment, Refill::word));
    Bound& bound = steps_.emplace_back(Bound{&fold, id, {}, {}, first});
    const std::size_t stride = round_up(target.bytes, alignment);
    params_.resize(round_up(first + stride * fold.copies.size(), Refill::word));
    for (std::size_t at = first; const auto& [member, access] : fold.copies) {
        for (std::size_t offset = 0; offset < stride; offset += target.type->size)
            std::memcpy(&params_[at + offset], access->particulars->reducer->identity(), target.type->size);
        private_copies_.emplace(access, std::exchange(at, at + stride));
    }
    if (may_repeat_) add_refills(std::span(params_).subspan(first), {0, first}, refills_);
    describe_fold(kernel, target, bound.launch);
    extend_fold(bound.launch, static_cast<std::uint32_t>(fold.copies.size()),
                static_cast<std::uint32_t>(stride / target.type->size));
}

void ReplayWriter::lay_out_table() {
    std::size_t rows = 0;
    for (Bound& bound : steps_) {
        rows += bound.launch.rows.size() + bound.launch.kernel->signature.row_alignment;
        if (bound.id >= Bundle::first_fold || !bundle_.members[bound.id].task->has_params()) continue;
        const Access& params = bundle_.members[bound.id].task->accesses.front();
        params_.resize(bound.in_table = round_up(params_.size(), alignment_));
        params_.insert(params_.end(), params.data, params.data + params.bytes);
    }
    table_bytes_ = params_.size() + rows;
    // With all ranges in one arena the most tasks fuse. If none does, no room is needed for rows.
    const std::vector<DeviceAddress> anywhere(in_place_ ? 1 : bundle_.areas.size() + 2, {in_place_ ? 0U : 1U, 0});
    const command::Replay best = write(anywhere, SIZE_MAX);
    fuses_ = best.launches != launches_;
    table_bytes_ = fuses_ ? std::max(table_bytes_, best.graph->table.size()) : params_.size();
}

const command::Replay& ReplayWriter::replay_at(std::span<const DeviceAddress> places) {
    const auto known = std::ranges::find_if(
        known_, [&](const Known& one) { return std::ranges::equal(one.places, places) && one.values == values_; });
    if (known != known_.end()) {
        std::rotate(known_.begin(), known, known + 1);
    } else {
        if (known_.size() == most_known(bundle_.members.size())) known_.pop_back();
        known_.push_front({{places.begin(), places.end()}, values_, write(places, table_bytes_)});
    }
    return known_.front().replay;
}

RoundBatch ReplayWriter::batch_at(std::span<const DeviceAddress> places, const Region& flag,
                                  DeviceAddress tally) const {
    RoundBatch batch{tally, place_of(flag.begin, places), static_cast<std::uint32_t>(flag.width), refills_};
    for (Refill& refill : batch.refills) refill.to = places.back() + refill.to.offset();
    return batch;
}

command::Replay ReplayWriter::write(std::span<const DeviceAddress> places, std::size_t most_table_bytes) const {
    const auto graph = std::make_shared<CommandGraph>();
    graph->table.reserve(table_bytes_);
    graph->table.insert(graph->table.end(), params_.begin(), params_.end());
    const DeviceAddress table = in_place_           ? DeviceAddress(0, address_of(graph->table.data()))
                                : table_bytes_ != 0 ? places.back()
                                                    : DeviceAddress();
    command::Replay replay{graph, steps_.front().launch.kernel->api};
    const std::size_t areas = in_place_ ? 0 : bundle_.areas.size();
    const Places all{places.first(areas), scratch_bytes_ == 0 ? DeviceAddress() : places[areas], table};
    std::vector<CommandEdges> ends(steps_.size());
    const auto ends_of = [&](Bundle::StepId id) -> CommandEdges& {
        return ends[id < Bundle::first_fold ? id : id - Bundle::first_fold + bundle_.members.size()];
    };
    CommandEdges level;
    CommandEdges after;
    for (const Bound& bound : steps_) {
        const Bundle::Step& step = *bound.step;
        if (bundle_.has_edges) {
            after.clear();
            for (const Bundle::StepId id : step.earlier)
                after.insert(after.end(), ends_of(id).begin(), ends_of(id).end());
        } else if (!level.empty() && step.level != (&bound - 1)->step->level) {
            // A join between each level and the next spares an edge for every pair.
            after.assign(1, static_cast<CommandIndex>(graph->commands.size()));
            graph->commands.emplace_back(command::Join(), std::exchange(level, {}), level_of(step, Tier::join));
        }
        const CommandEdges& own = ends_of(bound.id) = write_step(bound, all, after, *graph);
        level.insert(level.end(), own.begin(), own.end());
        if (bound.launch.kernel->api != replay.api) replay.api.reset();
    }
    graph->sort();
    graph->thin_edges();
    if (fuses_ && may_merge_) replay.unfused = graph->without_table();
    if (fuses_) make_strands(*graph);
    if (fuses_) fuse_launches(*graph, table, most_table_bytes);
    graph->thin_edges();
    graph->for_each<command::Launch>([&](const command::Launch& launch) { replay.launches += launch.launches(); });
    graph->for_each<command::Call>([&](const command::Call& /*call*/) { ++replay.launches; });
    replay.has_calls = has_calls_;
    return replay;
}

CommandEdges ReplayWriter::write_step(const Bound& bound, const Places& places, CommandEdges after,
                                      CommandGraph& graph) const {
    const auto add = [&](command::Launch launch, Tier tier) {
        graph.commands.emplace_back(work_of(std::move(launch)), after, level_of(*bound.step, tier));
        return static_cast<CommandIndex>(graph.commands.size() - 1);
    };
    const auto add_packs = [&](Tier tier) {
        CommandEdges packs;
        for (const Access* access : bound.stood_for) {
            if (!(tier == Tier::pack ? access->reads : access->writes)) continue;
            const Pack pack(*access, places.scratch + in_scratch_.at(access), place_of(access->begin(), places.areas));
            Kernel& packer = *packers_[bound.launch.kernel->api.value_or(Api::opencl)];
            command::Launch launch;
            describe_pack(packer, tier == Tier::pack ? pack : pack.reversed(), launch);
            packs.push_back(add(std::move(launch), tier));
        }
        if (!packs.empty()) after = std::move(packs);
    };
    add_packs(Tier::pack);
    after.assign(1, add(launch_at(bound, places), Tier::step));
    add_packs(Tier::unpack);
    return after;
}

DeviceAddress ReplayWriter::place_of(std::uintptr_t byte, std::span<const DeviceAddress> areas) const {
    if (in_place_) return {0, byte};
    const std::size_t area = bundle_.area_at(byte);
    return areas[area] + (byte - bundle_.areas[area].region.begin);
}

command::Launch ReplayWriter::launch_at(const Bound& bound, const Places& places) const {
    const auto seen_at = [&](const Access& access) -> DeviceAddress {
        if (access.bytes == 0) return {};
        if (access.is_reduction()) return places.table + private_copies_.at(&access);
        if (const auto own = in_scratch_.find(&access); own != in_scratch_.end()) return places.scratch + own->second;
        return access.is_ordered() ? place_of(access.begin(), places.areas) : places.table + bound.in_table;
    };
    command::Launch launch = bound.launch;
    if (bound.id >= Bundle::first_fold) {
        const Access& target = bundle_.folds[bound.id - Bundle::first_fold].target();
        place_fold(launch, place_of(target.begin(), places.areas), places.table + bound.in_table);
    }
    for (const Binding::Range& range : bound.ranges) {
        const Task& task = *bundle_.members[bound.id].task;
        const DeviceAddress address = seen_at(task.accesses[range.carrier]);
        describe_operand(task, *launch.kernel, range, address, launch.operands[range.argument]);
        const std::uint64_t offset = address.offset();
        std::memcpy(&launch.rows[range.row_offset], &offset, sizeof offset);
    }
    return launch;
}

} // namespace ceria::detail
