#pragma once

#include "graph/PrivateCopies.h"
#include "graph/Region.h"
#include "support/Bytes.h"
#include "support/ImageFormats.h"
#include "support/SpinLock.h"

#include <ceria/Argument.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

namespace ceria::detail {

struct Segment;
struct Space;

/// How an argument stands to others of its task that share bytes with it, where one of them is written.
enum class Overlap : std::uint8_t {
    none,
    aliased, ///< They are the same memory, as on the host.
    copied,  ///< It is an input, and the task gets a copy that is made before it runs.
};

/// What a tile, an image, a symbol, a reduction or an overlap adds to an argument.
///
/// Core needs only the first cache line of a kernel's tile, and the second too of its reduction.
struct alignas(cache_line) Particulars {
    Particulars(const Region& region, BufferState* buffer, const Grid& grid = {})
        : region(region), buffer(buffer), grid(grid) {}

    Region region;
    BufferState* buffer = nullptr;
    Overlap overlap = Overlap::none;
    std::uint32_t leader = 0; ///< If it is aliased: the argument that starts first among those that share its memory.

    std::shared_ptr<const Reducer> reducer;
    std::unique_ptr<PrivateCopies> copies; ///< Null unless the host is to fold them.
    /// Of an express task's reduction: the serial of the reducer before it, or 0 if another task has come between.
    std::uint64_t reduced_by = 0;
    Grid grid;
};

/// One argument of a task, and the region of memory that it names.
struct Access {
    enum class Kind : std::uint8_t {
        plain,
        slice,      ///< Of a Buffer.
        particular, ///< It has `Particulars`, and may be of a Buffer too.
        gapped,     ///< The same, with gaps between its rows that a kernel is not to see.
        pitched,    ///< The same, with gaps that it sees.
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
    /// The segment that has `data`, from the task's linking to its end, if it `is_ordered`. An express task has none.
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
    [[nodiscard]] bool is_box() const { return has_particulars() && particulars->grid.plane_ld != 0; }
    [[nodiscard]] Attachment attachment() const {
        return has_particulars() ? particulars->grid.attachment : Attachment();
    }
    [[nodiscard]] bool is_image() const { return attachment().image_dimensions != 0; }
    [[nodiscard]] bool is_symbol() const { return attachment().symbol != 0; }
    /// In pixels.
    [[nodiscard]] std::array<std::size_t, 3> image_size() const {
        const Grid& grid = particulars->grid;
        return {grid.cols * type->size / pixel_bytes(grid.attachment.format), grid.rows, grid.planes};
    }
    [[nodiscard]] bool has_gaps() const { return kind >= Kind::gapped; }
    [[nodiscard]] bool is_pitched() const { return kind == Kind::pitched; }
    /// Whether it has gaps that a kernel is not to see.
    [[nodiscard]] bool is_packed() const { return kind == Kind::gapped; }
    [[nodiscard]] bool is_aliased() const { return has_particulars() && particulars->overlap == Overlap::aliased; }
    [[nodiscard]] bool is_copied() const { return has_particulars() && particulars->overlap == Overlap::copied; }
    /// Whether its task's code may get other memory, into which its bytes are copied.
    [[nodiscard]] bool may_have_stand_in() const {
        return is_copied() || (is_packed() && is_ordered() && mode != Mode::reduce);
    }
    /// Whether it must, on a device that has copies: none of those is a packed box.
    [[nodiscard]] bool needs_stand_in() const {
        return may_have_stand_in() && (is_copied() || particulars->region.has_planes());
    }
    /// How much memory a kernel sees.
    [[nodiscard]] std::size_t extent() const { return is_pitched() ? end() - begin() : bytes; }
    /// The least memory that it takes on a device.
    [[nodiscard]] std::size_t device_bytes() const { return extent() + (needs_stand_in() ? end() - begin() : 0); }
    /// Where its rows are for a kernel that gets it at that address.
    [[nodiscard]] Region seen_at(std::uintptr_t address) const {
        Region seen = region();
        seen.begin = address;
        if (!is_packed()) return seen;
        seen.pitch = seen.width;
        if (seen.has_planes()) seen.plane_pitch = bytes / seen.planes;
        return seen;
    }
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
