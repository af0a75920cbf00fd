#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <vector>

namespace ceria::detail {

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;

/// No machine addresses more, and below it no sum of sizes overflows.
inline constexpr std::size_t largest_range = std::size_t{1} << 48;

/// The alignment of OpenCL C's widest types, `long16` and `double16`.
inline constexpr std::size_t widest_alignment = 128;

/// It goes through `operator new`, so that `OnShortage` holds for it.
template <class T>
struct WidelyAligned {
    using value_type = T;

    T* allocate(std::size_t count) {
        return static_cast<T*>(::operator new (count * sizeof(T), std::align_val_t{widest_alignment}));
    }
    void deallocate(T* block, std::size_t /*count*/) { ::operator delete (block, std::align_val_t{widest_alignment}); }
    friend bool operator==(WidelyAligned, WidelyAligned) = default;
};

/// Storage in which any value of a task or a kernel can be placed.
using AlignedBytes = std::vector<std::byte, WidelyAligned<std::byte>>;

/// `alignment` is a power of two.
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

inline std::uintptr_t address_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

inline std::byte* pointer_to(std::uintptr_t address) {
    return reinterpret_cast<std::byte*>(address); // NOLINT(performance-no-int-to-ptr)
}

/// As `memcpy`, with no call for the sizes of most numbers.
inline void copy_small(void* to, const void* from, std::size_t bytes) {
    if (bytes == 4) {
        std::memcpy(to, from, 4);
    } else {
        bytes == 8 ? std::memcpy(to, from, 8) : std::memcpy(to, from, bytes);
    }
}

} // namespace ceria::detail
