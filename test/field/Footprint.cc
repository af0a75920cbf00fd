#include "field/Footprint.h"

#include <malloc.h>
#include <unistd.h>

#include <cstddef>
#include <fstream>

// A sanitizer's runtime has this, and an allocator of its own.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes(); // NOLINT

namespace ceria::test {

std::int64_t heap_bytes() {
    if (__sanitizer_get_current_allocated_bytes != nullptr) {
        return static_cast<std::int64_t>(__sanitizer_get_current_allocated_bytes());
    }
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

std::int64_t mapped_bytes() {
    if (__sanitizer_get_current_allocated_bytes != nullptr) return 0;
    std::int64_t pages = 0;
    std::ifstream statm("/proc/self/statm");
    constexpr int data_field = 6;
    for (int field = 0; field < data_field; ++field) statm >> pages;
    const struct mallinfo2 heap = mallinfo2();
    return pages * getpagesize() - static_cast<std::int64_t>(heap.arena + heap.hblkhd);
}

} // namespace ceria::test
