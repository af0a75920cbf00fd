#pragma once

#include "graph/PrivateCopies.h"
#include "graph/Region.h"
#include "support/Bytes.h"

#include <ceria/Argument.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

namespace ceria::detail {

struct Segment;
struct Space;

/// What a tile or a reduction adds to an argument.
struct Particulars {
    Region region;
    Grid grid;
    BufferState* buffer = nullptr;
    std::shared_ptr<const Reducer> reducer;
    std::unique_ptr<PrivateCopies> copies; ///< Null unless the host is to fold them.
};

/// One argument of a task, and the region of memory that it names.
struct Access {
    enum class Kind : std::uint8_t {
        plain,
        slice,      ///< Of a Buffer.
        particular, ///< A tile or a reduction, which may be of a Buffer too.
        gapped,     ///< The same, with gaps between its rows.
    };
    static constexpr std::uint32_t no_twin = UINT32_MAX;
    static constexpr std::size_t inline_bytes = 8;

    Access() = default;
    Access(const Type& type, Mode mode, std::byte* data, std::size_t bytes, BufferState* buffer)
        : data(data), bytes(bytes), type(&type), sliced(buffer), mode(mode),
          kind(buffer == nullptr ? Kind::plain : Kind::slice) {}

    /// Sets `reads` and `writes` as they are for a range that has no twin.
    void act_by_mode() {
        reads = bytes != 0 && mode != Mode::overwrite;
        writes = bytes != 0 && mode != Mode::in;
        twin = no_twin;
    }

    /// A range's first byte. For a value too big for `value`, its place in the task's own storage.
    std::byte* data = nullptr;
    std::size_t bytes = 0; ///< Without the gaps between a tile's rows.
    const Type* type = nullptr;
    /// The segment that has `data`, from the task's admission to its end, if it `is_ordered`.
    Segment* first = nullptr;
    /// Where the Buffer's segments are. Null for lent memory, which a Buffer is to the children of a task that names
    /// it.
    Space* space = nullptr;
    union {
        std::array<std::byte, inline_bytes> value{};
        BufferState* sliced;      ///< If it is a slice.
        Particulars* particulars; ///< If it `has_particulars`. The task owns them.
    };
    /// An earlier argument with the same bytes, which stands for both in the graph and on a device.
    std::uint32_t twin = no_twin;
    Mode mode = Mode::value;
    /// What the task does to the program's bytes through this argument and its twins. Both are false for a value,
    /// a temporary, an empty range, the params and a later twin.
    bool reads = false;
    bool writes = false;
    Kind kind = Kind::plain;

    [[nodiscard]] bool has_particulars() const { return kind >= Kind::particular; }
    [[nodiscard]] bool is_range() const { return mode != Mode::value && !is_temporary(); }
    /// Whether it asks for memory with no value, and names none of the program's.
    [[nodiscard]] bool is_temporary() const { return mode == Mode::local || mode == Mode::scratch; }
    [[nodiscard]] bool is_output() const { return is_range() && mode != Mode::in; }
    [[nodiscard]] bool is_ordered() const { return reads || writes; }
    [[nodiscard]] bool is_reduction() const { return mode == Mode::reduce && bytes != 0; }
    [[nodiscard]] bool is_tile() const { return has_particulars() && particulars->grid.ld != 0; }
    [[nodiscard]] bool has_gaps() const { return kind == Kind::gapped; }
    [[nodiscard]] bool is_pitched() const { return has_gaps() && particulars->grid.keeps_pitch; }
    /// How much memory a kernel sees.
    [[nodiscard]] std::size_t extent() const { return is_pitched() ? end() - begin() : bytes; }
    [[nodiscard]] BufferState* buffer() const {
        return kind == Kind::slice ? sliced : has_particulars() ? particulars->buffer : nullptr;
    }
    [[nodiscard]] Region region() const { return has_gaps() ? particulars->region : Region{begin(), bytes}; }
    [[nodiscard]] std::uintptr_t begin() const { return address_of(data); }
    [[nodiscard]] std::uintptr_t end() const { return has_gaps() ? particulars->region.end() : begin() + bytes; }
    /// Where a value or a range is in host memory.
    [[nodiscard]] const std::byte* contents() const {
        return mode == Mode::value && data == nullptr ? value.data() : data;
    }
};

} // namespace ceria::detail
