#include "gpu/Fusion.h"

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <optional>
#include <unordered_map>

namespace ceria::detail {

namespace {

/// A launch of this many work items gains nothing from more tasks.
constexpr std::size_t most_fused_items = std::size_t{1} << 26;

/// Nothing if there is none. The text is for the user, and empty if the program could do nothing about it.
using Obstacle = std::optional<std::string_view>;

Obstacle obstacle_in(const command::Launch& launch) {
    const Signature& kernel = launch.kernel->signature;
    if (!kernel.is_rewritten) return why_never_fused(kernel);
    if (launch.shape.dimensions == 3) return "their ND-ranges have three dimensions";
    if (launch.form == Form::original) return "their work-groups are larger than the kernel's fused form can run";
    if (launch.is_trial) return "";
    if (std::ranges::any_of(launch.operands, &Operand::is_repacked))
        return "a range has gaps or is not aligned for the kernel's types, so the device cannot use it in place";
    return std::nullopt;
}

Obstacle obstacle_between(const command::Launch& a, const command::Launch& b) {
    if (a.kernel != b.kernel) return "";
    if (const Obstacle own = obstacle_in(b)) return own;
    if (a.shape != b.shape) return "their ND-ranges differ: give them one, and pass the true size as a value";
    if (a.tasks + b.tasks > most_tasks_in(a)) return "";
    // A launch has one base for each pointer, and one size for each array of local memory.
    for (std::size_t i = 0; i < a.operands.size(); ++i) {
        const bool is_local = a.kernel->signature.parameters[i].space == AddressSpace::local;
        if (a.operands[i].address.arena() != b.operands[i].address.arena() ||
            (is_local && a.operands[i].bytes != b.operands[i].bytes))
            return "";
    }
    return std::nullopt;
}

/// It is the same for launches that may be one.
std::size_t likeness_of(const command::Launch& launch, std::uint32_t level) {
    std::size_t hash = boost::hash_value(std::tie(level, launch.kernel, launch.shape.global, launch.shape.local));
    for (std::size_t i = 0; i < launch.operands.size(); ++i) {
        const bool is_local = launch.kernel->signature.parameters[i].space == AddressSpace::local;
        boost::hash_combine(hash, is_local ? launch.operands[i].bytes : launch.operands[i].address.arena());
    }
    return hash;
}

void merge_launches(CommandGraph& graph) {
    std::unordered_map<std::size_t, CommandIndex> latest_alike;
    for (std::size_t place = 0; place < graph.order.size(); ++place) {
        const CommandIndex index = graph.order[place];
        Command& command = graph[index];
        const auto has_its_level = [&](std::size_t other) {
            return other < graph.order.size() && graph[graph.order[other]].level == command.level;
        };
        auto* const launch = std::get_if<command::Launch>(&command.work);
        if (launch == nullptr || !(has_its_level(place - 1) || has_its_level(place + 1))) continue;

        CommandIndex& alike = latest_alike.try_emplace(likeness_of(*launch, command.level), index).first->second;
        Command& earlier = graph[alike];
        auto& merged = std::get<command::Launch>(earlier.work);
        if (alike == index || earlier.level != command.level || obstacle_between(merged, *launch)) {
            alike = index;
            continue;
        }
        merged.rows.insert(merged.rows.end(), launch->rows.begin(), launch->rows.end());
        merged.tasks += launch->tasks;
        merged.timed_from = std::min(merged.timed_from, launch->timed_from);
        earlier.after.insert(earlier.after.end(), command.after.begin(), command.after.end());
        command = {command::Join(), {alike}, command.level};
    }
}

void fill_table(CommandGraph& graph, DeviceAddress table) {
    std::size_t most_bytes = graph.table.size();
    graph.for_each<command::Launch>([&](const command::Launch& launch) {
        if (launch.tasks > 1) most_bytes += launch.rows.size() + launch.kernel->signature.row_alignment;
    });
    // Commands point into it, so it must not move as it fills.
    graph.table.reserve(most_bytes);
    const bool is_in_place = table.arena() == 0;
    if (is_in_place) table = {0, address_of(graph.table.data())};

    command::Upload* upload = nullptr;
    for (const CommandIndex index : graph.order) {
        if (auto* const next = std::get_if<command::Upload>(&graph[index].work)) upload = next;
        auto* const launch = std::get_if<command::Launch>(&graph[index].work);
        if (launch == nullptr || launch->tasks == 1) continue;
        const std::size_t end = graph.table.size();
        const std::size_t offset = round_up(end, launch->kernel->signature.row_alignment);
        graph.table.resize(offset);
        graph.table.insert(graph.table.end(), launch->rows.begin(), launch->rows.end());
        launch->table = table + offset;
        if (upload != nullptr && !is_in_place)
            upload->transfers.push_back({table + end, graph.table.data() + end, graph.table.size() - end});
    }
}

} // namespace

std::string_view why_never_fused(const Signature& kernel) {
    return kernel.is_rewritten ? std::string_view() : kernel.why_not_fused;
}

std::uint32_t most_tasks_in(const command::Launch& launch) {
    // A fused launch has one plane of work-groups for each task, and no driver promises more planes than this.
    constexpr std::size_t most_planes = UINT16_MAX;
    if (obstacle_in(launch)) return 1;
    return static_cast<std::uint32_t>(std::clamp<std::size_t>(most_fused_items / launch.shape.items(), 1, most_planes));
}

std::string_view why_not_fused(const command::Launch& a, const command::Launch& b) {
    return obstacle_between(a, b).value_or("");
}

void fuse_launches(CommandGraph& graph, DeviceAddress table) {
    merge_launches(graph);
    fill_table(graph, table);
}

} // namespace ceria::detail
