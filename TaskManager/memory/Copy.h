#pragma once

#include "graph/Segment.h"

#include <compare>
#include <cstddef>
#include <cstdint>

namespace ceria::detail {

/// A place that a device can reach: an arena and an offset in it. Arena 0 is host memory, where the offset is the
/// address, for a device that works in place.
class DeviceAddress {
public:
    static constexpr std::uint32_t most_arenas = 4096;
    static constexpr std::uint64_t last_offset = UINT64_MAX / most_arenas;
    /// From this arena on, each is memory of the program's that a Buffer has adopted.
    static constexpr std::uint32_t first_foreign_arena = most_arenas / 2;

    constexpr DeviceAddress() = default;
    constexpr DeviceAddress(std::uint32_t arena, std::uint64_t offset)
        : bits_(std::uint64_t{arena} << offset_bits | offset) {}

    [[nodiscard]] constexpr std::uint32_t arena() const { return static_cast<std::uint32_t>(bits_ >> offset_bits); }
    [[nodiscard]] constexpr std::uint64_t offset() const { return bits_ & ((std::uint64_t{1} << offset_bits) - 1); }

    [[nodiscard]] constexpr bool is_foreign() const { return arena() >= first_foreign_arena; }
    [[nodiscard]] constexpr bool shares_arena_with(DeviceAddress other) const {
        return (bits_ ^ other.bits_) >> offset_bits == 0;
    }

    constexpr DeviceAddress operator+(std::uint64_t bytes) const { return DeviceAddress(bits_ + bytes); }
    constexpr DeviceAddress operator-(std::uint64_t bytes) const { return DeviceAddress(bits_ - bytes); }
    friend constexpr auto operator<=>(DeviceAddress, DeviceAddress) = default; // NOLINT(modernize-use-nullptr)

private:
    static constexpr unsigned offset_bits = 52;

    constexpr explicit DeviceAddress(std::uint64_t bits) : bits_(bits) {}

    std::uint64_t bits_ = 0;
};

/// What a copy is first used for. Copies of one use are laid side by side, so that a list's uploads and its downloads
/// each form few runs. A task's private copies take the uses from `reduce` on in turn, so that those of one reduction
/// are evenly spaced.
enum class Use : std::uint8_t { read, update, write, scratch, reduce };
inline constexpr std::size_t reduce_uses = 4;
inline constexpr std::size_t use_count = static_cast<std::size_t>(Use::reduce) + reduce_uses;

/// A piece of an arena.
struct Allocation {
    DeviceAddress address;
    std::uint64_t bytes = 0;
    std::uint32_t padding = 0; ///< Bytes before `address` that it owns too, and that hold nothing.
    Use use = Use::read;
};

class SegmentMap;

/// Device memory that mirrors a region, with its rows packed. A segment's residence says which of its bytes are valid.
struct alignas(cache_line) Copy {
    Allocation allocation;
    std::uintptr_t begin = 0;
    SegmentMap* memory = nullptr; ///< Where its segments are, while it has any.
    std::uint64_t used_at = 0;    ///< The number of its device's last list to pin it.
    std::uint32_t segments = 0;   ///< How many it holds.
    std::uint32_t pins = 0;       ///< Uses by lists that have not completed.
    std::uint16_t device = 0;
    bool has_gaps = false;
    bool is_lent = true;
    bool is_home = false;      ///< It spans its Buffer, and the Directory offers it for all of that Buffer's ranges.
    bool was_moved_to = false; ///< Some of it has been filled from another copy.
    bool is_window = false;    ///< It was made with room for more than its first range.
    bool was_on_loan = false;  ///< A queue of the program's may be using it, and only its own device waits for that.

    alignas(cache_line) std::size_t width = 0; ///< This and the next count only if it `has_gaps`.
    std::size_t pitch = 0;
    /// The list that last moved bytes to it, and the latest such command there. They count only if it `was_moved_to`.
    std::uint64_t moved_in = 0;
    std::uint32_t moved_by = 0;
    std::size_t next_use = 0; ///< For the Evictor.
    std::uint32_t loans = 0;  ///< The program's live views of it, each of which has a pin.

    [[nodiscard]] bool is_foreign() const { return allocation.address.is_foreign(); }
    [[nodiscard]] bool may_be_evicted() const { return loans == 0 && !is_foreign(); }
    /// Whether it has no gaps, and room for all of a region.
    [[nodiscard]] bool spans(const Region& part) const {
        return !has_gaps && begin <= part.begin && part.end() <= begin + allocation.bytes;
    }
    [[nodiscard]] Region region() const {
        return has_gaps ? Region{begin, width, allocation.bytes / width, pitch} : Region{begin, allocation.bytes};
    }
    [[nodiscard]] DeviceAddress at(std::uintptr_t host) const {
        const std::size_t offset = host - begin;
        return allocation.address + (has_gaps ? offset / pitch * width + offset % pitch : offset);
    }
    /// How far apart it has the rows of a part of its region. 0 if they are not evenly spaced.
    [[nodiscard]] std::size_t pitch_of(const Region& part) const {
        if (!part.has_gaps()) return part.width;
        if (!has_gaps || (part.begin - begin) / pitch == (part.end() - 1 - begin) / pitch) return part.pitch;
        return part.pitch % pitch == 0 ? part.pitch / pitch * width : 0;
    }
};

} // namespace ceria::detail
