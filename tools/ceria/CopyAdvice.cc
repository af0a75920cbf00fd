// Advice on what made a run copy.

#include "Adviser.h"
#include "Format.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace tool {

namespace {

/// Less than this crosses a bus in under a tenth of a millisecond.
constexpr std::uint64_t least_bytes = 4 << 20;

/// What was uploaded for one argument at one site.
struct Supplied {
    Site site;
    Supply sum;
    std::uint64_t repeating_lists = 0; ///< Those in which most of it had been on the device before.
};

std::vector<Supplied> total_supplies(const Manager& manager) {
    // An upload knows its task's name, but not its number.
    std::map<std::pair<Text, Text>, Text> commands;
    for (const Task& task : manager.tasks) commands.try_emplace({task.place, task.name}, task.command);
    std::map<std::tuple<Site, std::uint32_t, bool>, Supplied> totals;
    for (const Supply& supply : manager.supplies) {
        const Site site{supply.place, commands.try_emplace({supply.place, supply.name}, supply.name).first->second};
        const auto [total, is_new] =
            totals.try_emplace({site, supply.argument, supply.is_inout}, Supplied{site, supply});
        if (supply.repeated > supply.bytes / 2) ++total->second.repeating_lists;
        if (is_new) continue;
        total->second.sum.bytes += supply.bytes;
        total->second.sum.repeated += supply.repeated;
    }
    std::vector<Supplied> supplies;
    supplies.reserve(totals.size());
    for (const auto& [key, total] : totals) supplies.push_back(total);
    return supplies;
}

/// What a Buffer cannot cure.
std::string note_on_room(const Manager& manager) {
    std::uint64_t evictions = 0;
    for (const auto& [index, device] : manager.devices) evictions += device.evictions;
    if (evictions == 0) return {};
    return fmt::format(" But it does so only if it fits, and this run had {} for lack of room: spawn the tasks that "
                       "use the same data one after another.",
                       count_text(evictions, "eviction"));
}

void advise_on_uploads(Adviser& adviser) {
    const Manager& manager = adviser.manager;
    std::uint64_t uploaded = 0;
    Time uploading = 0;
    std::map<Site, Time> computing;
    for (const Span& span : manager.spans) {
        if (span.kind == Span::Kind::upload) {
            uploaded += span.bytes;
            uploading += span.own;
        } else if (span.kind == Span::Kind::kernel) {
            for (const TaskId id : manager[span.tasks])
                computing[Site::of(manager.task(id))] += span.own / span.tasks.count;
        }
    }

    Ranking repeats;
    Ranking updates;
    for (const auto& [site, supply, repeating_lists] : total_supplies(manager)) {
        if (uploaded == 0) break;
        const std::string argument = (supply.argument == 0 ? "A range" : fmt::format("Argument {}", supply.argument)) +
                                     " of " + adviser.describe(supply.name, supply.place);
        const auto time_of = [&](std::uint64_t bytes) {
            return static_cast<Time>(static_cast<double>(uploading) * static_cast<double>(std::min(bytes, uploaded)) /
                                     static_cast<double>(uploaded));
        };
        // A small array costs little on the bus, but a command of the driver's each time.
        const bool is_large = supply.bytes >= least_bytes;
        const bool is_frequent = adviser.weighs({.site = site, .count = repeating_lists});
        // More than half, so one second upload is not enough.
        if ((is_large || is_frequent) && supply.repeated > supply.bytes / 2 && supply.repeated >= uploaded / 20) {
            repeats.emplace(
                supply.repeated,
                fmt::format(
                    "{} is lent memory that is uploaded again and again: {} of its {} seem to have been on the device "
                    "before, and took {}. A device forgets lent memory once no task names it. Use a Buffer, from "
                    "`allocate` or `adopt`, which stays there.{}",
                    argument, bytes_text(supply.repeated), bytes_text(supply.bytes),
                    time_text(time_of(supply.repeated)), note_on_room(manager)));
        }
        const Time in_kernels = computing[site];
        if (is_large && supply.is_inout && supply.bytes >= uploaded / 4 &&
            time_of(supply.bytes) >= std::max(in_kernels, adviser.in_kernels / 10)) {
            updates.emplace(
                supply.bytes,
                fmt::format(
                    "{} is `inout` or a `set_outData`, and its upload dominates: {} in {}, where the kernels took {}. "
                    "If the kernel writes every byte of it and reads none, pass it as `overwrite`, which uploads "
                    "nothing.",
                    argument, bytes_text(supply.bytes), time_text(time_of(supply.bytes)), time_text(in_kernels)));
        }
    }
    adviser.give(repeats);
    adviser.give(updates);
}

/// A kernel gets a tile packed, so bytes that other ranges share are copied into it and out of it.
void advise_on_tiles(Adviser& adviser) {
    using Work = Cause::Work;
    Ranking ranking;
    for (const Cause::Range range : {Cause::Range::tile, Cause::Range::lent_tile}) {
        const auto is_packing = [&](const Causes::Total& total) {
            return total.range == range &&
                   (total.work == Work::move || total.work == Work::repack || total.work == Work::launch);
        };
        const auto in_place = adviser.causes.by_site(
            [&](const Causes::Total& total) { return is_packing(total) && total.work == Work::repack; });
        const auto launches = adviser.causes.by_site(
            [&](const Causes::Total& total) { return is_packing(total) && total.work == Work::launch; });
        for (const auto& [site, total] : adviser.causes.by_site(is_packing)) {
            // In place, each copy also needs a buffer, and its task a launch of its own. The trace has no time for it.
            Causes::Total weight = total;
            if (in_place.contains(site)) weight.took = 4 * total.cost();
            if (!adviser.weighs(weight)) continue;
            const bool needs_buffer = range == Cause::Range::lent_tile;
            const std::string cure =
                needs_buffer ? "Keep the array in a Buffer, from `allocate` or `adopt`, and name each tile as"
                             : "Name each tile as";
            ranking.emplace(
                total.cost(),
                fmt::format(
                    "{}: packing and unpacking tiles took {} {} on the device, where all the tasks' kernels "
                    "took {}. {} `pitched(tile(...))`, which needs no copy: the kernel then finds the rows `ld` "
                    "apart, as on the host.{}",
                    adviser.describe(total.arguments, site), count_text(total.count),
                    launches.contains(site) ? "launches and copies" : "copies", time_text(adviser.in_kernels), cure,
                    note_on_room(adviser.manager)));
        }
    }
    adviser.give(ranking);
}

/// Each lent range needs one contiguous copy, so ranges that overlap in part take their bytes from each other's.
void advise_on_lent_moves(Adviser& adviser) {
    const auto is_lent_move = [](const Causes::Total& total) {
        return total.work == Cause::Work::move && total.range == Cause::Range::lent;
    };
    Ranking ranking;
    for (const auto& [site, total] : adviser.causes.by_site(is_lent_move)) {
        if (!adviser.weighs(total)) continue;
        ranking.emplace(total.cost(),
                        fmt::format("{}: lent memory was moved within the device again and again, {} in {} copies, "
                                    "because other tasks name the same bytes in other ranges. Use a Buffer, from "
                                    "`allocate` or `adopt`, whose slices share one place on the device.{}",
                                    adviser.describe(total.arguments, site), bytes_text(total.bytes),
                                    count_text(total.count), note_on_room(adviser.manager)));
    }
    adviser.give(ranking);
}

} // namespace

void advise_on_copies(Adviser& adviser) {
    advise_on_tiles(adviser);
    advise_on_lent_moves(adviser);
    advise_on_uploads(adviser);
}

} // namespace tool
