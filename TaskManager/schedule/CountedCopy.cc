#include "schedule/CountedCopy.h"

#include "program/CopySource.h"
#include "schedule/Counts.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace ceria::detail {

namespace {

/// Whether its ranges are plain runs apart from each other, and only its own end shows what it has copied.
bool is_plain_download(const Task& copy) {
    const auto is_plain = [](const Access& access) { return !access.has_particulars() && access.is_ordered(); };
    return copy.may_use_device() && copy.parent == nullptr && copy.node.lingering == 0 && !copy.has_timeout() &&
           copy.inspection() == nullptr && !copy.has(Task::traced) &&
           copy.accesses[CopyArgument::to].buffer() == nullptr &&
           std::ranges::all_of(copy.arguments().first(CopyArgument::count + 1), is_plain);
}

} // namespace

std::optional<Route> list_prefix(Task& copy, const Directory& directory, const DeviceRoster& roster, DataMover& mover) {
    if (copy.as<role::CountedCopy>()->is_settled || !is_plain_download(copy)) return std::nullopt;
    const Access& source = copy.accesses[CopyArgument::from];
    const Access& target = copy.accesses[CopyArgument::to];
    const Access& count = copy.accesses[CopyArgument::count];
    const std::uint16_t device = source.first->residence.source;
    const auto is_only_on_host = [&](const Segment& segment) {
        return segment.residence.holders.empty() && directory.is_home(segment);
    };
    const auto comes_by_that_device = [&](const Segment& segment) {
        return directory.is_home(segment) || segment.residence.source == device;
    };
    if (!source.first->residence.is_stale || (roster.allowed_for(copy) & device_place(device)) == 0 ||
        (copy.node.unfinished != 0 && copy.node.chain != device) || !all_segments_of(target, is_only_on_host) ||
        !all_segments_of(count, comes_by_that_device))
        return std::nullopt;
    Copy* const holder = Directory::sole_holder(source, 1, device);
    if (holder == nullptr) return std::nullopt;

    DeviceProxy& proxy = *roster.proxies()[device];
    if (!proxy.admits(copy)) return Route::parked;
    mover.send_for(copy, count.region());
    proxy.add(copy, *holder, {holder->at(source.begin()), target.data, count_of(copy)});
    copy.node.device = static_cast<std::int16_t>(device);
    copy.node.stage = Node::Stage::running;
    return Route::listed;
}

bool settle_count(Task& copy, Graph& graph, DataMover& mover) {
    role::CountedCopy& role = *copy.as<role::CountedCopy>();
    if (role.is_settled) return true;
    Access& source = copy.accesses[CopyArgument::from];
    const Access& count = copy.accesses[CopyArgument::count];
    if (copy.node.wait_for_predecessors() || !mover.gather_within(copy, count.region())) return false;
    role.is_settled = true;

    copy.error = count_error(copy);
    if (copy.error) return true;
    const std::size_t bytes = count_of(copy).bytes().value_or(0);
    copy.is_empty = bytes == 0;
    if (copy.is_empty) return true;
    copy.global = {round_up(bytes / source.type->size, copy_group)};
    // An inspection keeps the ranges as they were spawned, and a twin counts on its carrier's size.
    const auto is_twin = [](const Access& access) { return access.twin != Access::no_twin; };
    if (bytes < source.bytes && !source.has_particulars() && copy.inspection() == nullptr &&
        std::ranges::none_of(copy.accesses, is_twin))
        role.unread = graph.shorten_read(copy, source, bytes);
    return true;
}

void restore_source(Task& copy) {
    if (const std::optional<Access> unread = std::exchange(copy.as<role::CountedCopy>()->unread, std::nullopt))
        Graph::restore_read(copy, copy.accesses[CopyArgument::from], *unread);
}

} // namespace ceria::detail
