#pragma once

#include "memory/Copy.h"
#include "support/Bytes.h"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Decides where things go in one device's memory, which is a few large buffers. It calls no driver: a list carries
/// `sizes()` to the scheduler, which makes the buffers.
class Arenas {
public:
    /// Arena 0 is host memory, and the next two hold the slots' tables.
    static constexpr std::uint32_t first_arena = 3;

    Arenas(std::uint64_t budget, std::uint64_t max_arena) : budget_(budget), max_arena_(max_arena) {}

    /// Allocations of one `use` follow each other where they can. Returns nothing if there is no room.
    ///
    /// A new arena leaves `reserve` bytes of the budget untouched. So with no arenas, a set of allocations whose
    /// sizes add up to the budget succeeds, if each reserves for those after it.
    std::optional<Allocation> allocate(std::uint64_t bytes, std::uint64_t alignment, Use use, std::uint64_t reserve) {
        Span& unused = runs_[static_cast<std::size_t>(use)].unused;
        const bool fits = padding_at(unused.begin, alignment) + bytes <= unused.bytes;
        if (!fits && !refill(unused, bytes, alignment, reserve)) return std::nullopt;
        const std::uint64_t padding = padding_at(unused.begin, alignment);
        const DeviceAddress address = unused.begin + padding;
        unused = {address + bytes, unused.bytes - padding - bytes};
        return Allocation{address, bytes, static_cast<std::uint32_t>(padding), use};
    }

    void free(const Allocation& allocation) {
        const DeviceAddress begin = allocation.address - allocation.padding;
        Span& freed = runs_[static_cast<std::size_t>(allocation.use)].freed;
        if (freed.begin + freed.bytes != begin) {
            give_back(freed);
            freed.begin = begin;
        }
        freed.bytes += allocation.padding + allocation.bytes;
    }

    /// Gives up all the arenas. Nothing may be allocated.
    void reset();

    /// Of the arenas from `first_arena` on.
    [[nodiscard]] const std::vector<std::uint64_t>& sizes() const { return sizes_; }
    /// Changes at each `reset`.
    [[nodiscard]] std::uint64_t generation() const { return generation_; }
    [[nodiscard]] std::uint64_t budget() const { return budget_; }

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
    bool refill(Span& unused, std::uint64_t bytes, std::uint64_t alignment, std::uint64_t reserve);
    std::optional<Span> take_run(std::uint64_t bytes, std::uint64_t alignment);
    bool grow(std::uint64_t bytes, std::uint64_t reserve);
    void give_back(Span& span);
    void remove(Span span);

    std::uint64_t budget_;
    std::uint64_t max_arena_;
    std::uint64_t total_ = 0;
    std::uint64_t generation_ = 0;
    std::vector<std::uint64_t> sizes_;
    std::array<Runs, 3> runs_;
    std::map<DeviceAddress, std::uint64_t> free_by_address_;
    std::set<std::pair<std::uint64_t, DeviceAddress>> free_by_size_;
};

} // namespace ceria::detail
