#include "field/Footprint.h"

#include <malloc.h>
#include <unistd.h>

#include <cstddef>
#include <fstream>

// A sanitizer's runtime has this, and an allocator of its own.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes(); // NOLINT

namespace ceria::test {

namespace {

/// The fields count from 1.
std::int64_t bytes_in_statm(int field) {
    std::int64_t pages = 0;
    for (std::ifstream statm("/proc/self/statm"); field != 0; --field) statm >> pages;
    return pages * getpagesize();
}

} // namespace

std::int64_t heap_bytes() {
    if (__sanitizer_get_current_allocated_bytes != nullptr) {
        return static_cast<std::int64_t>(__sanitizer_get_current_allocated_bytes());
    }
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

std::int64_t mapped_bytes() {
    if (__sanitizer_get_current_allocated_bytes != nullptr) return 0;
    constexpr int data_field = 6;
    const std::int64_t data = bytes_in_statm(data_field);
    const struct mallinfo2 heap = mallinfo2();
    return data - static_cast<std::int64_t>(heap.arena + heap.hblkhd);
}

std::int64_t resident_bytes() {
    constexpr int resident_field = 2;
    return __sanitizer_get_current_allocated_bytes != nullptr ? 0 : bytes_in_statm(resident_field);
}

} // namespace ceria::test
