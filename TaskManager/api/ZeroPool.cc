#include "api/ZeroPool.h"

#include "support/Bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::size_t smallest_mapping = 64 * KiB;
constexpr std::size_t largest_kept_block = 4 * MiB;
constexpr std::size_t most_kept_bytes = 256 * MiB;
constexpr std::size_t most_resident_bytes = 16 * MiB;

struct SizeClass {
    std::size_t index;
    std::size_t bytes;
};

SizeClass class_of(std::size_t bytes) {
    const std::size_t last = std::max(bytes, widest_alignment) - 1;
    const std::size_t shift = std::bit_width(last) - 3;
    return {4 * shift + (last >> shift) - 20, ((last >> shift) + 1) << shift};
}

std::shared_ptr<void> zeros(std::size_t bytes, std::size_t alignment) {
    constexpr std::size_t smallest_page = 4 * KiB;
    if (bytes < smallest_mapping || alignment > smallest_page) {
        const std::align_val_t aligned{std::max(alignment, widest_alignment)};
        void* const memory = ::operator new(bytes, aligned, std::nothrow);
        if (memory == nullptr) return nullptr;
        return {std::memset(memory, 0, bytes), [aligned](void* block) { ::operator delete(block, aligned); }};
    }
    void* const memory =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return nullptr; // NOLINT(performance-no-int-to-ptr)
    return {memory, [bytes](void* mapping) { munmap(mapping, bytes); }};
}

std::size_t resident_part_of(std::size_t bytes) {
    return bytes < smallest_mapping ? bytes : 0;
}

} // namespace

std::shared_ptr<void> ZeroPool::take(std::size_t bytes, std::size_t alignment) {
    if (bytes <= largest_kept_block) {
        const SizeClass size = class_of(bytes);
        bytes = size.bytes;
        const std::lock_guard lock(lock_);
        if (auto& shelf = shelves_[size.index]; !shelf.empty() && alignment <= widest_alignment) {
            kept_bytes_ -= bytes;
            resident_bytes_ -= resident_part_of(bytes);
            std::shared_ptr<void> memory = std::move(shelf.back());
            shelf.pop_back();
            return memory;
        }
    }
    if (std::shared_ptr<void> memory = zeros(bytes, alignment)) return memory;
    clear();
    return zeros(bytes, alignment);
}

void ZeroPool::give(std::shared_ptr<void>& memory, std::size_t bytes) {
    if (bytes > largest_kept_block) return;
    const SizeClass size = class_of(bytes);
    const std::size_t resident = resident_part_of(size.bytes);
    const std::lock_guard lock(lock_);
    if (kept_bytes_ + size.bytes > most_kept_bytes || resident_bytes_ + resident > most_resident_bytes) return;
    shelves_[size.index].push_back(std::move(memory));
    kept_bytes_ += size.bytes;
    resident_bytes_ += resident;
}

void ZeroPool::clear() {
    Shelves freed; // Goes after the lock.
    const std::lock_guard lock(lock_);
    freed.swap(shelves_);
    kept_bytes_ = resident_bytes_ = 0;
}

} // namespace ceria::detail
