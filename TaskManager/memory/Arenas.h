#pragma once

#include "memory/Copy.h"
#include "support/Bytes.h"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Decides where things go in one device's memory, which is a few large buffers. It calls no driver: an arena is added
/// once the device has made it.
class Arenas {
public:
    /// Arena 0 is host memory, and the next two hold the slots' tables.
    static constexpr std::uint32_t first_arena = 3;

    /// Allocations of one `use` follow each other where they can. Returns nothing if there is no room.
    std::optional<Allocation> allocate(std::uint64_t bytes, std::uint64_t alignment, Use use) {
        Span& unused = runs_[static_cast<std::size_t>(use)].unused;
        const bool fits = padding_at(unused.begin, alignment) + bytes <= unused.bytes;
        if (!fits && !refill(unused, bytes, alignment)) return std::nullopt;
        const std::uint64_t padding = padding_at(unused.begin, alignment);
        const DeviceAddress address = unused.begin + padding;
        unused = {address + bytes, unused.bytes - padding - bytes};
        in_use_ += bytes;
        return Allocation{address, bytes, static_cast<std::uint32_t>(padding), use};
    }

    /// Makes the latest allocation of its use longer by room for that many bytes, and returns that room. Nothing if it
    /// is not the latest, or what comes next is taken.
    std::optional<Allocation> extend(Allocation& allocation, std::uint64_t bytes, std::uint64_t alignment) {
        Span& unused = runs_[static_cast<std::size_t>(allocation.use)].unused;
        const std::uint64_t padding = padding_at(unused.begin, alignment);
        const std::uint64_t taken = padding + bytes;
        if (unused.begin != allocation.address + allocation.bytes || taken > unused.bytes) return std::nullopt;
        const Allocation added{unused.begin + padding, bytes, static_cast<std::uint32_t>(padding), allocation.use};
        unused = {unused.begin + taken, unused.bytes - taken};
        allocation.bytes += taken;
        in_use_ += taken;
        return added;
    }

    /// Takes the lowest place that is big enough. So in empty arenas that were sized for some ranges in order, those
    /// ranges all find room.
    std::optional<Allocation> allocate_lowest(std::uint64_t bytes, std::uint64_t alignment, Use use);

    /// Takes a piece that has been freed, unless some of it has been taken since.
    bool take_again(const Allocation& allocation);

    void free(const Allocation& allocation) {
        const DeviceAddress begin = allocation.address - allocation.padding;
        Span& freed = runs_[static_cast<std::size_t>(allocation.use)].freed;
        if (freed.begin + freed.bytes != begin) {
            give_back(freed);
            freed.begin = begin;
        }
        freed.bytes += allocation.padding + allocation.bytes;
        in_use_ -= allocation.bytes;
    }

    struct Arena {
        std::uint32_t number;
        std::uint64_t bytes;
    };
    /// Gives arenas of these sizes the lowest numbers that are free.
    [[nodiscard]] std::vector<Arena> number(std::span<const std::uint64_t> sizes) const;
    void add(const Arena& arena);
    /// Forgets the arenas that hold nothing and are smaller than `limit`, and returns their numbers.
    std::vector<std::uint32_t> take_empty(std::uint64_t limit = UINT64_MAX);

    [[nodiscard]] std::size_t count() const { return sizes_.size(); }
    [[nodiscard]] std::uint64_t total() const { return total_; }
    [[nodiscard]] std::uint64_t in_use() const { return in_use_; }
    [[nodiscard]] bool is_unused() const { return in_use_ == 0; }

private:
    struct Span {
        DeviceAddress begin;
        std::uint64_t bytes = 0;
    };

    /// Copies come and go in address order, so both ends of a use are runs that change in constant time.
    struct Runs {
        Span unused;
        Span freed;
    };

    static std::uint64_t padding_at(DeviceAddress address, std::uint64_t alignment) {
        return round_up(address.offset(), alignment) - address.offset();
    }
    bool refill(Span& unused, std::uint64_t bytes, std::uint64_t alignment);
    std::optional<Span> take_run(std::uint64_t bytes, std::uint64_t alignment);
    void give_back_runs();
    void give_back(Span& span);
    void remove(Span span);

    std::uint64_t total_ = 0;
    std::map<std::uint32_t, std::uint64_t> sizes_; ///< By number.
    std::uint64_t in_use_ = 0;                     ///< No allocation is empty.
    std::array<Runs, use_count> runs_;
    std::map<DeviceAddress, std::uint64_t> free_by_address_;
    std::set<std::pair<std::uint64_t, DeviceAddress>> free_by_size_;
};

} // namespace ceria::detail
