#pragma once

#include "support/SpinLock.h"

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace ceria::detail {

/// The host memory of Buffers from `allocate`. That of a temporary which only a device has used is still zero when the
/// Buffer ends, and serves the next with no system call and no clearing. Thread-safe.
class ZeroPool {
public:
    /// Zeros, of which a large number cost nothing until they are touched. Null if the process has no room.
    std::shared_ptr<void> take(std::size_t bytes, std::size_t alignment);
    /// Keeps memory that was taken for that many bytes and is still zero, or leaves it with the caller if it has
    /// enough.
    void give(std::shared_ptr<void>& memory, std::size_t bytes);
    void clear();

private:
    /// Four for each power of two, up to 4 MiB.
    static constexpr std::size_t size_classes = 64;
    using Shelves = std::array<std::vector<std::shared_ptr<void>>, size_classes>;

    SpinLock lock_;
    Shelves shelves_;
    std::size_t kept_bytes_ = 0;
    std::size_t resident_bytes_ = 0; ///< Among those. Mappings that nothing has touched take only addresses.
};

} // namespace ceria::detail
