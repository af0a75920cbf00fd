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
    constexpr DeviceAddress() = default;
    constexpr DeviceAddress(std::uint32_t arena, std::uint64_t offset)
        : bits_(std::uint64_t{arena} << offset_bits | offset) {}

    [[nodiscard]] constexpr std::uint32_t arena() const { return static_cast<std::uint32_t>(bits_ >> offset_bits); }
    [[nodiscard]] constexpr std::uint64_t offset() const { return bits_ & ((std::uint64_t{1} << offset_bits) - 1); }

    constexpr DeviceAddress operator+(std::uint64_t bytes) const { return DeviceAddress(bits_ + bytes); }
    constexpr DeviceAddress operator-(std::uint64_t bytes) const { return DeviceAddress(bits_ - bytes); }
    friend constexpr auto operator<=>(DeviceAddress, DeviceAddress) = default; // NOLINT(modernize-use-nullptr)

private:
    static constexpr unsigned offset_bits = 52;

    constexpr explicit DeviceAddress(std::uint64_t bits) : bits_(bits) {}

    std::uint64_t bits_ = 0;
};

/// What a copy is first used for. Copies of one use are laid side by side, so that a list's uploads and its downloads
/// each form few runs.
enum class Use : std::uint8_t { read, update, write };

/// A piece of an arena.
struct Allocation {
    DeviceAddress address;
    std::uint64_t bytes = 0;
    std::uint32_t padding = 0; ///< Bytes before `address` that it owns too, and that hold nothing.
    Use use = Use::read;
};

/// Device memory that mirrors the host range from `begin`. A segment's residence says which of its bytes are valid.
struct alignas(cache_line) Copy {
    Allocation allocation;
    std::uintptr_t begin = 0;
    /// The position of the last step that filled some of it from another copy. Its users may not run before that.
    std::uint64_t filled_at = 0;
    std::uint32_t holds = 0; ///< Segments that it holds, plus uses by lists that have not completed.
    std::uint16_t device = 0;

    [[nodiscard]] bool covers(const Access& access) const {
        return begin <= access.begin() && access.end() <= begin + allocation.bytes;
    }
    [[nodiscard]] DeviceAddress at(std::uintptr_t host) const { return allocation.address + (host - begin); }
};

} // namespace ceria::detail
