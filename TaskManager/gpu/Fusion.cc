#include "gpu/Fusion.h"

#include "gpu/FlatTable.h"

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>

namespace ceria::detail {

namespace {

/// A launch of this many work items gains nothing from more tasks.
constexpr std::size_t most_fused_items = std::size_t{1} << 26;
constexpr std::size_t most_flat_groups = std::size_t{1} << 18;
/// Writing and sending more entries of a flat table would cost more than the launch that it saves.
constexpr std::size_t most_groups_worth_listing = 4096;

/// A shorter chain saves too little to risk its first launch, for which the driver compiles the strand entry.
constexpr std::size_t fewest_links = 16;

/// Nothing if there is none. The text is for the user, and empty if the program could do nothing about it.
using Obstacle = std::optional<std::string_view>;

Obstacle obstacle_in(const command::Launch& launch) {
    const Signature& kernel = launch.kernel->signature;
    if (!kernel.is_rewritten) return why_never_fused(kernel);
    if (launch.shape.dimensions == 3 && launch.flat.groups == 0)
        return kernel.has_flat_form() ? "" : "their ND-ranges have three dimensions";
    if (launch.form == Form::original) return "their work-groups are larger than the kernel's fused form can run";
    if (launch.is_trial || launch.is_strand) return "";
    if (std::ranges::any_of(launch.first_operands(), [](const Operand& one) { return one.is_repacked; }))
        return "a range has gaps or is not aligned for the kernel's types, so the device cannot use it in place";
    return std::nullopt;
}

bool are_alike(const command::Launch& a, const command::Launch& b) {
    return !a.is_mixed() && !b.is_mixed() && a.shape == b.shape && a.flat.local == b.flat.local;
}

/// Only like tasks can be timed together.
bool may_be_mixed(const command::Launch& launch) {
    if (launch.is_mixed()) return true;
    const bool is_worth_it = launch.is_flat() || launch.flat_groups() <= most_groups_worth_listing;
    return launch.flat.groups != 0 && is_worth_it && launch.tasks < launch.timed_from;
}

/// Readies a launch for tasks with other ND-ranges.
void make_mixed(command::Launch& launch) {
    if (launch.is_mixed()) return;
    launch.flat.groups *= launch.tasks;
    launch.shapes.reserve(launch.tasks + std::size_t{15});
    launch.shapes.assign(launch.tasks, launch.shape);
}

/// Whatever their ND-ranges.
Obstacle obstacle_between(const command::Launch& a, const command::Launch& b) {
    if (a.kernel != b.kernel) return "";
    if (const Obstacle own = obstacle_in(b)) return own;
    if (const Obstacle own = obstacle_in(a)) return own;
    // A launch has one base for each pointer, and one size for each array of local memory.
    for (std::size_t i = 0; i < a.operands.size(); ++i) {
        const bool is_local = a.kernel->signature.parameters[i].space == AddressSpace::local;
        if (a.operands[i].address.arena() != b.operands[i].address.arena() ||
            (is_local && a.operands[i].bytes != b.operands[i].bytes))
            return "";
        if (a.kernel->signature.parameters[i].is_attached() && a.operands[i] != b.operands[i])
            return "their images, samplers or symbols differ";
    }
    return std::nullopt;
}

/// It is the same for launches that have no obstacle between them.
std::size_t kinship_of(const command::Launch& launch) {
    std::size_t hash = boost::hash_value(launch.kernel);
    for (std::size_t i = 0; i < launch.operands.size(); ++i) {
        const bool is_local = launch.kernel->signature.parameters[i].space == AddressSpace::local;
        boost::hash_combine(hash, is_local ? launch.operands[i].bytes : launch.operands[i].address.arena());
        if (launch.kernel->signature.parameters[i].is_attached())
            boost::hash_combine(hash, launch.operands[i].attachment_hash());
    }
    return hash;
}

/// Fuses tasks of one ND-range.
struct LikeWithLike {
    static bool takes_part(const command::Launch& launch) { return !launch.is_mixed(); }
    static std::size_t hash_of(const command::Launch& launch) {
        return boost::hash_value(std::tie(launch.shape.global, launch.shape.local, launch.shape.offset));
    }
    static bool absorb(command::Launch& fused, const command::Launch& other) {
        return are_alike(fused, other) && fused.tasks + other.tasks <= most_tasks_in(fused);
    }
};

/// Fuses small launches of any ND-ranges into flat ones.
struct SmallWithSmall {
    static bool takes_part(const command::Launch& launch) { return may_be_mixed(launch); }
    static std::size_t hash_of(const command::Launch& launch) { return boost::hash_value(launch.flat.local); }
    static bool absorb(command::Launch& fused, const command::Launch& other) {
        const FlatShare all{other.flat.local, static_cast<std::uint32_t>(other.flat_groups())};
        if (!has_room_for(fused, all)) return false;
        make_mixed(fused);
        fused.flat.groups += all.groups;
        for (std::uint32_t task = 0; task < other.tasks; ++task) fused.shapes.push_back(other.shape_of(task));
        return true;
    }
};

/// `Rule::absorb` returns whether two launches may be one, and then has seen to their ND-ranges.
template <class Rule>
void fuse_by(CommandGraph& graph) {
    std::unordered_map<std::size_t, CommandIndex> latest_alike;
    for (std::size_t place = 0; place < graph.order.size(); ++place) {
        const CommandIndex index = graph.order[place];
        Command& command = graph[index];
        const auto has_its_level = [&](std::size_t other) {
            return other < graph.order.size() && graph[graph.order[other]].level == command.level;
        };
        auto* const launch = std::get_if<command::Launch>(&command.work);
        if (launch == nullptr || launch->is_merged || !(has_its_level(place - 1) || has_its_level(place + 1)) ||
            !Rule::takes_part(*launch) || obstacle_in(*launch))
            continue;

        const std::size_t hash =
            boost::hash_value(std::tuple(command.level, kinship_of(*launch), Rule::hash_of(*launch)));
        CommandIndex& alike = latest_alike.try_emplace(hash, index).first->second;
        Command& earlier = graph[alike];
        auto& fused = std::get<command::Launch>(earlier.work);
        if (alike == index || earlier.level != command.level || obstacle_between(fused, *launch) ||
            !Rule::absorb(fused, *launch)) {
            alike = index;
            continue;
        }
        fused.rows.insert(fused.rows.end(), launch->rows.begin(), launch->rows.end());
        fused.tasks += launch->tasks;
        fused.measured_tasks += launch->measured_tasks;
        for (std::size_t i = 0; i < fused.operands.size(); ++i)
            fused.widen_operand(i, launch->operands[i].bytes, launch->operands[i].writes);
        fused.timed_from = std::min(fused.timed_from, launch->timed_from);
        earlier.after.insert(earlier.after.end(), command.after.begin(), command.after.end());
        command.work = command::Join();
        command.after.assign(1, alike);
    }
}

/// Null unless the command is one task of one work-group that a strand could run.
command::Launch* link_in(Command& command) {
    auto* const launch = std::get_if<command::Launch>(&command.work);
    if (launch == nullptr || launch->tasks != 1 || launch->timed_from == 1 || launch->is_flat()) return nullptr;
    const std::size_t items = launch->shape.items();
    const bool fits = items == launch->shape.group_size() && items <= launch->kernel->signature.max_strand_group_size;
    return fits ? launch : nullptr;
}

/// How many of these commands, from the first on, form a chain of like links with nothing between them.
std::size_t links_among(CommandGraph& graph, std::span<const CommandIndex> commands) {
    const command::Launch* const head = link_in(graph[commands.front()]);
    if (head == nullptr) return 0;
    // Each link has a level to itself, so a predecessor is either a link or below them all.
    const auto is_alone_on_level = [&](std::size_t place) {
        return place + 1 == commands.size() || graph[commands[place + 1]].level != graph[commands[place]].level;
    };
    std::size_t links = 0;
    for (; links < commands.size() && is_alone_on_level(links); ++links) {
        const command::Launch* const link = link_in(graph[commands[links]]);
        if (link == nullptr || link->shape != head->shape || obstacle_between(*head, *link)) break;
    }
    return links;
}

void join_links(CommandGraph& graph, std::span<const CommandIndex> links) {
    Command& first = graph[links.front()];
    auto& strand = std::get<command::Launch>(first.work);
    strand.is_strand = true;
    strand.tasks = static_cast<std::uint32_t>(links.size());
    strand.timed_from = command::Invocation::untimed;
    strand.rows.reserve(strand.rows.size() * links.size());
    for (const CommandIndex index : links.subspan(1)) {
        Command& link = graph[index];
        const auto& rows = std::get<command::Launch>(link.work).rows;
        strand.rows.insert(strand.rows.end(), rows.begin(), rows.end());
        for (const CommandIndex earlier : link.after) {
            if (graph[earlier].level < first.level) first.after.push_back(earlier);
        }
        link.work = command::Join();
        link.after.assign(1, links.front());
    }
}

std::size_t table_bytes_of(const command::Launch& launch) {
    return launch.is_flat() ? flat_table_bytes(launch) : launch.rows.size();
}

void fill_table(CommandGraph& graph, DeviceAddress table, std::size_t most_bytes) {
    std::size_t wanted = graph.table.size();
    graph.for_each<command::Launch>([&](const command::Launch& launch) {
        if (launch.tasks > 1 && !launch.is_merged)
            wanted += table_bytes_of(launch) + launch.kernel->signature.row_alignment;
    });
    // Commands point into it, so it must not move as it fills.
    graph.table.reserve(std::min(wanted, most_bytes));
    const bool is_in_place = table.arena() == 0;
    if (is_in_place) table = {0, address_of(graph.table.data())};

    command::Upload* upload = nullptr;
    for (const CommandIndex index : graph.order) {
        if (auto* const next = std::get_if<command::Upload>(&graph[index].work)) upload = next;
        auto* const launch = std::get_if<command::Launch>(&graph[index].work);
        if (launch == nullptr || launch->tasks == 1 || launch->is_merged) continue;
        const std::size_t end = graph.table.size();
        const std::size_t offset = round_up(end, launch->kernel->signature.row_alignment);
        if (offset + table_bytes_of(*launch) > most_bytes) continue;
        if (launch->is_flat()) {
            graph.table.resize(offset + table_bytes_of(*launch));
            write_flat_table(*launch, &graph.table[offset]);
        } else {
            graph.table.resize(offset);
            graph.table.insert(graph.table.end(), launch->rows.begin(), launch->rows.end());
        }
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
    // A layered launch has one plane of work-groups for each task, and no driver promises more planes than this.
    constexpr std::size_t most_planes = UINT16_MAX;
    if (obstacle_in(launch)) return 1;
    if (launch.is_flat()) return static_cast<std::uint32_t>(most_flat_groups / launch.flat.groups);
    return static_cast<std::uint32_t>(std::clamp<std::size_t>(most_fused_items / launch.shape.items(), 1, most_planes));
}

bool has_room_for(const command::Launch& launch, const FlatShare& share) {
    return may_be_mixed(launch) && share.groups != 0 && share.local == launch.flat.local &&
           launch.flat_groups() + share.groups <= most_flat_groups;
}

void add_shape(command::Launch& launch, const LaunchShape& shape, const FlatShare& share) {
    if (!launch.is_mixed() && shape == launch.shape) return;
    make_mixed(launch);
    launch.flat.groups += share.groups;
    launch.shapes.push_back(shape);
}

std::string_view why_not_fused(const command::Launch& a, const command::Launch& b) {
    if (const Obstacle obstacle = obstacle_between(a, b)) return *obstacle;
    if (are_alike(a, b)) return "";
    if (!a.kernel->signature.has_flat_form())
        return "their ND-ranges differ: give them one, and pass the true size as a value";
    if (may_be_mixed(a) && may_be_mixed(b) && a.flat.local != b.flat.local)
        return "their work-groups differ: give them one local size";
    return "";
}

void make_strands(CommandGraph& graph) {
    const std::span<const CommandIndex> order = graph.order;
    for (std::size_t place = 0; place + fewest_links <= order.size();) {
        const bool opens_level = place == 0 || graph[order[place - 1]].level != graph[order[place]].level;
        const std::size_t links = opens_level ? links_among(graph, order.subspan(place)) : 0;
        if (links >= fewest_links) join_links(graph, order.subspan(place, links));
        place += std::max<std::size_t>(links, 1);
    }
}

void fuse_launches(CommandGraph& graph, DeviceAddress table, std::size_t most_bytes) {
    fuse_by<LikeWithLike>(graph);
    fuse_by<SmallWithSmall>(graph);
    fill_table(graph, table, most_bytes);
}

} // namespace ceria::detail
