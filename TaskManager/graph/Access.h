#pragma once

#include "support/Bytes.h"

#include <ceria/Argument.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace ceria::detail {

struct Segment;

/// One argument of a task, and the region of memory that it names.
struct Access {
    static constexpr std::uint32_t no_twin = UINT32_MAX;
    static constexpr std::size_t inline_bytes = 8;

    /// A range's first byte. For a value too big for `value`, its place in the task's own storage.
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    const Type* type = nullptr;
    /// The segment that starts at `data`, from the task's admission to its end, if it `is_ordered`.
    Segment* first = nullptr;
    alignas(inline_bytes) std::array<std::byte, inline_bytes> value{};
    /// An earlier argument with the same bytes, which stands for both in the graph and on a device.
    std::uint32_t twin = no_twin;
    Mode mode = Mode::value;
    /// What the task does to the program's bytes through this argument and its twins. Both are false for a value,
    /// local memory, an empty range, the params and a later twin.
    bool reads = false;
    bool writes = false;

    [[nodiscard]] bool is_range() const { return mode != Mode::value && mode != Mode::local; }
    [[nodiscard]] bool is_output() const { return mode == Mode::inout || mode == Mode::overwrite; }
    [[nodiscard]] bool is_ordered() const { return reads || writes; }
    [[nodiscard]] std::uintptr_t begin() const { return address_of(data); }
    [[nodiscard]] std::uintptr_t end() const { return begin() + bytes; }
    /// Where a value or a range is in host memory.
    [[nodiscard]] const std::byte* contents() const {
        return mode == Mode::value && data == nullptr ? value.data() : data;
    }
};

} // namespace ceria::detail
