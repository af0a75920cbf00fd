#include "schedule/DataMover.h"

#include "schedule/Debts.h"

#include <ceria/Error.h>

#include <algorithm>

namespace ceria::detail {

bool DataMover::send_for(Task& task, const Region& bytes, Task* waiter) {
    if (task.node.reads_loosely) Graph::make_reads_whole(task);
    const auto has_them = [&](const Access& access) { return access.is_ordered() && access.region().contains(bytes); };
    Segment& first = graph_.memory_of(task, *std::ranges::find_if(task.accesses, has_them)).cover(bytes);
    for_each_segment(first, bytes, [&](Segment& segment) {
        if (!directory_.is_home(segment))
            proxies_[segment.residence.source]->fetch(segment, std::exchange(waiter, nullptr));
    });
    return waiter != nullptr;
}

void DataMover::send_ahead_for(Task& view) {
    const Access& range = view.accesses.front();
    const Space* const space = range.space;
    if (space == nullptr || space->anchor != nullptr || space->users.listed + 1 != space->users.all) return;
    for_each_segment(range, [&](Segment& segment) {
        if (!segment.residence.is_stale || segment.mark) return;
        DeviceProxy& proxy = *proxies_[segment.residence.source];
        proxy.fetch(segment, nullptr);
        proxy.expect_no_more();
    });
}

void DataMover::start_write_backs(Task& task) {
    for (const Access& access : task.accesses) {
        if (!access.writes) continue;
        for_each_segment(access, [&](Segment& segment) {
            if (segment.residence.is_stale && is_owed_by(task, segment))
                proxies_[segment.residence.source]->fetch(segment, nullptr);
        });
    }
}

bool DataMover::deliver(Task& task) {
    const std::size_t arguments = task.accesses.size();
    for (std::size_t& done = task.extras->delivery.done; done < proxies_.size() * arguments;) {
        const std::size_t now = done;
        try {
            if (!deliver(task, now % arguments, static_cast<std::uint16_t>(now / arguments))) return false;
        } catch (const Error&) {
            // The device cannot be opened or has no room, which any task that needs it will hear.
        }
        done = now + 1;
    }
    return true;
}

bool DataMover::deliver(Task& task, std::size_t argument, std::uint16_t device) {
    const Access& access = task.accesses[argument];
    const Copy* const anchor = Directory::anchor_on(access.space, device);
    const auto is_wanted = [&](const Segment& segment) {
        if (task.internal_work() == InternalWork::prefetch) return (task.places() & device_place(device)) != 0;
        return access.writes && (anchor != nullptr || segment.goes_through(device_place(device)));
    };
    Demand demand{
        .memory = &graph_.memory_of(task, access), .space = access.space, .rows = Demand::Rows::evenly_spaced};
    bool has_gaps = access.has_gaps();
    bool is_lacking = false;
    for_each_segment(access, [&](Segment& segment) {
        has_gaps = has_gaps || segment.has_gaps;
        if (!is_wanted(segment)) return;
        is_lacking = is_lacking || (anchor != nullptr ? !Directory::holds(*anchor, segment)
                                                      : Directory::holder_on(segment, device) == nullptr);
        if (demand.first == nullptr) demand.first = &segment;
        demand.region = {demand.first->begin, segment.end - demand.first->begin};
    });
    if (!is_lacking || proxies_[device]->is_retired()) return true;
    if (has_gaps) {
        demand.first = access.first;
        demand.region = access.region();
        if (demand.region.has_planes()) demand.rows = Demand::Rows::as_on_host;
    }

    DeviceProxy& proxy = *proxies_[device];
    proxy.programs.retry(no_kernel_, task, Setback::Need::optional);
    if (!proxy.programs.is_ready(no_kernel_)) {
        proxy.programs.await(no_kernel_, task);
        return false;
    }
    if (!proxy.works_in_place() && anchor == nullptr &&
        !proxy.budget().could_hold(round_up(demand.least_window().bytes(), widest_alignment)))
        return true;
    const auto is_needed = [&](std::size_t index, const Segment& segment) {
        return index == argument && is_wanted(segment) && Directory::holder_on(segment, device) == nullptr;
    };
    if (!gather(task, is_needed)) return false;
    if (proxy.works_in_place()) return true;

    if (!proxy.has_room()) {
        proxy.wait_for_room(task);
    } else if (proxy.stock(task, demand, is_wanted)) {
        // Done once the list is, even if the copy has been evicted by then.
        ++task.extras->delivery.done;
    }
    return false;
}

void DataMover::recall_buffers() {
    graph_.ledgers().close_all();
    for (Space& space : graph_.spaces()) {
        space.memory.for_each([&](Segment& segment) {
            if (segment.residence.is_stale) proxies_[segment.residence.source]->fetch(segment, nullptr);
        });
    }
}

bool DataMover::try_close(Space& space) {
    graph_.ledgers().discard(space);
    bool is_arriving = false;
    Places freed = 0;
    space.memory.for_each([&](Segment& segment) {
        is_arriving = is_arriving || directory_.is_arriving(segment);
        freed |= directory_.abandon(segment);
    });
    for (std::size_t device = 0; device < proxies_.size(); ++device) {
        if ((freed & device_place(device)) != 0) dispatcher_.watch_for_idleness(static_cast<std::uint16_t>(device));
    }
    directory_.forget_homes(space);
    if (!is_arriving) graph_.close_space(space);
    return !is_arriving;
}

void DataMover::retire(Space& space, std::shared_ptr<void> storage) {
    retired_.push_back({&space, std::move(storage)});
    free_retired();
}

void DataMover::free_retired() {
    std::erase_if(retired_, [&](Retired& retired) {
        // Storage that has another address keeps more alive than the bytes.
        bool is_blank = address_of(retired.storage.get()) == retired.space->bytes.begin;
        retired.space->memory.for_each([&](const Segment& one) { is_blank &= one.residence.is_blank_on_host; });
        const std::size_t bytes = retired.space->bytes.width;
        if (!try_close(*retired.space)) return false;
        if (retired.storage && is_blank) dispatcher_.offer_zeros(retired.storage, bytes);
        if (retired.storage) dispatcher_.dispose(std::move(retired.storage));
        return true;
    });
}

} // namespace ceria::detail
