#include "gpu/PinnedMemory.h"

#include "support/Bytes.h"

#include <algorithm>
#include <new>
#include <utility>

namespace ceria::detail {

void* PinnedMemory::do_allocate(std::size_t bytes, std::size_t alignment) {
    alignment = std::max(alignment, widest_alignment);
    if (bytes < smallest_direct_copy || devices_.find().empty() || devices_.open(0).works_in_place ||
        devices_.is_retired(0)) {
        return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    }
    if (bytes > devices_.open(0).max_allocation - alignment) throw std::bad_alloc();

    std::unique_ptr<PinnedBlock> block = devices_.device(0).allocate_pinned(bytes + alignment);
    const std::uintptr_t address = round_up(address_of(block->data()), alignment);
    const std::lock_guard lock(mutex_);
    blocks_.emplace(pointer_to(address), std::move(block));
    devices_.scheduler(0).edit_pinned([&](PinnedRanges& pinned) { pinned.add(address, bytes); });
    return pointer_to(address);
}

void PinnedMemory::do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) {
    const std::lock_guard lock(mutex_);
    const auto block = blocks_.find(pointer);
    if (block == blocks_.end()) {
        return std::pmr::new_delete_resource()->deallocate(pointer, bytes, std::max(alignment, widest_alignment));
    }
    devices_.scheduler(0).edit_pinned([&](PinnedRanges& pinned) { pinned.remove(address_of(pointer)); });
    if (devices_.is_retired(0)) abandon(std::move(block->second));
    blocks_.erase(block);
}

} // namespace ceria::detail
