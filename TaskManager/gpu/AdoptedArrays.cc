#include "gpu/AdoptedArrays.h"

#include "gpu/GpuScheduler.h"

#include <unistd.h>

#include <iterator>

namespace ceria::detail {

namespace {

/// Pinning and unpinning cost about 0.1 ms however few the bytes.
constexpr std::size_t smallest_array = MiB;

} // namespace

std::shared_ptr<void> AdoptedArrays::offer(const Region& bytes) {
    if (bytes.width < smallest_array) return nullptr;
    // Only whole pages, since the first and the last may hold other objects.
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::uintptr_t begin = round_up(bytes.begin, page);
    const std::size_t size = bytes.end() / page * page - begin;
    {
        const std::lock_guard lock(mutex_);
        // Tasks side by side may each adopt what they all read.
        const auto after = arrays_.lower_bound(begin + size);
        if (after != arrays_.begin() && std::prev(after)->first + std::prev(after)->second.bytes > begin)
            return nullptr;
        arrays_.emplace_hint(after, begin, Array{size});
        ++unpinned_;
    }
    return {pointer_to(begin), [self = shared_from_this()](void* first) { self->withdraw(address_of(first)); }};
}

void AdoptedArrays::pin_for(const TaskList& list, GpuScheduler& scheduler, Device& device) {
    if (unpinned_.load(std::memory_order_relaxed) == 0) return;
    // Another thread may be unpinning, which waits for this one's kernels. The list is then staged.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    const auto pin_arrays_of = [&](const command::HostCopy& copy) {
        for (const Transfer& transfer : copy.transfers) {
            const std::uintptr_t middle = address_of(transfer.host) + transfer.width() / 2;
            const auto after = arrays_.upper_bound(middle);
            if (after == arrays_.begin()) continue;
            const std::uintptr_t begin = std::prev(after)->first;
            Array& array = std::prev(after)->second;
            if (middle >= begin + array.bytes || array.pin || (array.refused & device_place(list.device)) != 0)
                continue;
            array.pin = device.pin_in_place(pointer_to(begin), array.bytes);
            if (!array.pin) {
                array.refused |= device_place(list.device);
                continue;
            }
            --unpinned_;
            array.scheduler = &scheduler;
            scheduler.edit_pinned([&](PinnedRanges& pinned) { pinned.add(begin, array.bytes); });
        }
    };
    list.graph.for_each<command::Upload>(pin_arrays_of);
    list.graph.for_each<command::Download>(pin_arrays_of);
}

void AdoptedArrays::withdraw(std::uintptr_t begin) {
    const std::lock_guard lock(mutex_);
    const auto entry = arrays_.find(begin);
    if (!entry->second.pin) --unpinned_;
    unpin(*entry);
    arrays_.erase(entry);
}

void AdoptedArrays::unpin_all() {
    const std::lock_guard lock(mutex_);
    for (Arrays::value_type& entry : arrays_) unpin(entry);
    unpinned_ = arrays_.size();
}

void AdoptedArrays::unpin(Arrays::value_type& entry) {
    Array& array = entry.second;
    if (!array.pin) return;
    array.scheduler->edit_pinned([&](PinnedRanges& pinned) { pinned.remove(entry.first); });
    array.scheduler->dispose_of(std::move(array.pin));
}

} // namespace ceria::detail
