#include "memory/Directory.h"

#include <algorithm>

namespace ceria::detail {

Copy* Directory::copy_for(const Access& access, std::uint16_t device, std::uint64_t alignment, std::uint64_t reserve) {
    Copy* copy = nullptr;
    for_each_segment(access, [&](const Segment& segment) {
        for (Copy* holder : segment.residence.holders) {
            if (copy == nullptr && holder->device == device && holder->covers(access) &&
                (holder->at(access.begin()).offset() & (alignment - 1)) == 0) {
                copy = holder;
            }
        }
    });
    if (copy == nullptr) {
        const Use use = !access.writes ? Use::read : access.reads ? Use::update : Use::write;
        const std::optional<Allocation> allocation = arenas(device).allocate(access.bytes, alignment, use, reserve);
        if (!allocation) return nullptr;
        copy = &copies_.take_and_prefetch();
        copy->allocation.address = allocation->address;
        copy->allocation.bytes = access.bytes;
        copy->allocation.padding = allocation->padding;
        copy->allocation.use = use;
        copy->begin = access.begin();
        copy->filled_at = 0;
        copy->device = device;
    }
    ++copy->holds;
    return copy;
}

void Directory::write(Segment& segment, Copy& copy, std::uint64_t serial) {
    Residence& residence = segment.residence;
    if (residence.holders.size() != 1 || residence.holders.front() != &copy) {
        for (Copy* holder : residence.holders) release(*holder);
        residence.holders.clear();
        add_holder(segment, copy);
    }
    if (residence.source != copy.device) residence.home_after = 0;
    residence.is_stale = true;
    residence.source = copy.device;
    residence.written_by = serial;
}

std::size_t Directory::drop(Segment& segment, std::uint16_t device) {
    auto& holders = segment.residence.holders;
    std::size_t freed = 0;
    while (Copy* holder = holder_on(segment, device)) {
        holders.erase(std::find(holders.begin(), holders.end(), holder));
        if (holder->holds == 1) ++freed;
        release(*holder);
    }
    if (holders.empty()) forget(segment.residence);
    return freed;
}

void Directory::share(const Residence& residence) {
    for (Copy* holder : residence.holders) ++holder->holds;
}

void Directory::forget(Residence& residence) {
    for (Copy* holder : residence.holders) release(*holder);
    residence.holders.clear();
    residence.home_after = 0;
    residence.written_by = 0;
    residence.source = 0;
    residence.is_stale = false;
}

} // namespace ceria::detail
