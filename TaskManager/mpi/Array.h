#pragma once

#include "mpi/Directory.h"
#include "mpi/Layout.h"
#include "mpi/Patch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace ceria::mpi::detail {

/// One rank's side of a distributed Buffer.
///
/// It is a local Buffer with addresses for all the elements, of which only the pages in use take memory. So a range
/// that spans blocks is contiguous, and the manager orders the transfers with the tasks like any others.
struct Array {
    Layout layout;
    std::size_t element;
    std::uint64_t cluster; ///< Tells its Cluster from the process's others.
    std::uint64_t call;    ///< The number of the call that made it, which is the same on every rank.
    BufferRange<std::byte> local;
    Directory directory = {};

    [[nodiscard]] std::size_t offset_of(const void* address) const {
        return static_cast<const std::byte*>(address) - local.data;
    }
    [[nodiscard]] int owner_at(const void* address) const { return layout.holding(offset_of(address) / element).owner; }
    /// Nothing unless the range is no tile, and lies within one block. Most do, and are then quickly dealt with.
    [[nodiscard]] std::optional<int> owner_of_block_with(const Argument& range) const {
        if (range.grid.ld != 0 || range.count == 0) return std::nullopt;
        const std::size_t begin = offset_of(range.data);
        const Layout::Holding holding = layout.holding(begin / element);
        return begin + range.count * range.type->size <= holding.end * element ? std::optional(holding.owner)
                                                                               : std::nullopt;
    }
    [[nodiscard]] Patch patch(std::size_t begin, std::size_t end) const {
        return {local.data + begin, local.buffer.get(), end - begin};
    }

    /// Calls `visit(begin, end, owner)`, with offsets in bytes, for each part of a row that lies in one block.
    template <class Visit>
    void for_each_run(const Patch& patch, Visit visit) const {
        Layout::Holding holding{0, 0};
        for (std::size_t row = 0; row < patch.rows; ++row) {
            std::size_t begin = offset_of(patch.data) + row * patch.pitch;
            for (const std::size_t end = begin + patch.width; begin < end;) {
                if (begin >= holding.end * element) holding = layout.holding(begin / element);
                const std::size_t next = std::min(end, holding.end * element);
                visit(begin, next, holding.owner);
                begin = next;
            }
        }
    }
};

} // namespace ceria::mpi::detail
