#pragma once

#include "support/Bytes.h"

#include <array>
#include <cstdint>
#include <vector>

namespace ceria::detail {

class BufferState;
struct Group;
struct KernelEntry;

/// What a list keeps of a task that has gone back to the pool before its end: enough to count that end, and to name it
/// if the device faults.
struct Receipt {
    std::uint64_t serial;
    std::uint64_t epoch;
    Group* group;
    const KernelEntry* kernel;
    const char* file;
    int line;
};

/// The counts of Buffers that such tasks have held, added up.
class BufferCounts {
public:
    struct Entry {
        BufferState* buffer;
        std::uint64_t count;
    };

    void add(BufferState& buffer) {
        std::uint32_t& place = recent_[address_of(&buffer) * 0x9E3779B97F4A7C15 >> 56U];
        if (place >= entries_.size() || entries_[place].buffer != &buffer) {
            place = static_cast<std::uint32_t>(entries_.size());
            entries_.push_back({&buffer, 0});
        }
        ++entries_[place].count;
    }
    /// A Buffer may have several.
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    void clear() { entries_.clear(); }

private:
    std::vector<Entry> entries_;
    std::array<std::uint32_t, 256> recent_{}; ///< Places in `entries_`, by a hash of the Buffer. They may be stale.
};

} // namespace ceria::detail
