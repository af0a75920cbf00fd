#include "api/PinnedMemory.h"

#include "support/Bytes.h"

#include <ceria/Error.h>

#include <algorithm>
#include <new>
#include <utility>

namespace ceria::detail {

namespace {

void free_ordinary(void* pointer, std::size_t bytes, std::size_t alignment) {
    std::pmr::new_delete_resource()->deallocate(pointer, bytes, std::max(alignment, widest_alignment));
}

} // namespace

void* PinnedMemory::do_allocate(std::size_t bytes, std::size_t alignment) {
    alignment = std::max(alignment, widest_alignment);
    const auto ordinary = [&] { return std::pmr::new_delete_resource()->allocate(bytes, alignment); };
    if (bytes < smallest_direct_copy || process_.is_inherited()) return ordinary();
    const DriverJobs::Visit visit(jobs_);
    if (devices_.find().empty() || devices_.open(0).works_in_place) return ordinary();
    if (bytes > devices_.open(0).max_allocation - alignment) throw std::bad_alloc();

    std::unique_ptr<PinnedBlock> block;
    try {
        const auto held = devices_.scheduler(0).pass();
        block = devices_.device(0).allocate_pinned(bytes + alignment);
    } catch (const DeviceError&) {
        if (!devices_.is_retired(0)) throw;
        return ordinary();
    }
    const std::uintptr_t address = round_up(address_of(block->data()), alignment);
    const std::lock_guard lock(mutex_);
    blocks_.emplace(pointer_to(address), std::move(block));
    devices_.scheduler(0).edit_pinned([&](PinnedRanges& pinned) { pinned.add(address, bytes); });
    return pointer_to(address);
}

void PinnedMemory::do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) {
    // A forked child may call no driver, and cannot look up under the lock whose memory this is.
    if (bytes >= smallest_direct_copy && process_.is_inherited()) return;
    if (bytes < smallest_direct_copy) return free_ordinary(pointer, bytes, alignment);
    std::unique_lock lock(mutex_);
    auto block = blocks_.extract(pointer);
    lock.unlock();
    if (!block) return free_ordinary(pointer, bytes, alignment);
    devices_.scheduler(0).edit_pinned([&](PinnedRanges& pinned) { pinned.remove(address_of(pointer)); });
    devices_.scheduler(0).dispose_of(std::move(block.mapped()));
}

} // namespace ceria::detail
