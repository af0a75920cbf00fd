#pragma once

#include <ceria/Argument.h>
#include <ceria/mpi/Buffer.h>

#include <cstddef>

namespace ceria::mpi::detail {

/// Rows of bytes, in one of this rank's Buffers or in ordinary memory. The layer's own tasks see all elements so.
struct Patch {
    std::byte* data = nullptr;
    BufferState* buffer = nullptr;
    std::size_t width = 0;
    std::size_t rows = 1;
    std::size_t pitch = 0;  ///< From one row's start to the next. Unused for one row.
    std::size_t column = 0; ///< In its matrix. It helps the manager to keep rectangles whole.

    static Patch of(const Argument& range) {
        auto* const data = static_cast<std::byte*>(const_cast<void*>(range.data));
        const std::size_t size = range.type->size;
        const Grid& grid = range.grid;
        if (grid.ld == 0 || grid.cols == grid.ld || range.count == 0) return {data, range.buffer, range.count * size};
        return {data, range.buffer, grid.cols * size, grid.rows, grid.ld * size, grid.first_col * size};
    }

    [[nodiscard]] std::size_t bytes() const { return rows * width; }
    [[nodiscard]] bool meets(const Patch& other) const {
        if (buffer != other.buffer || bytes() == 0 || other.bytes() == 0) return false;
        for (std::size_t own = 0, its = 0; own < rows && its < other.rows;) {
            const std::byte* const a = data + own * pitch;
            const std::byte* const b = other.data + its * other.pitch;
            if (a < b + other.width && b < a + width) return true;
            ++(a < b ? own : its);
        }
        return false;
    }

    [[nodiscard]] Patch part(std::size_t row, std::size_t offset, std::size_t part_rows, std::size_t part_width) const {
        return {data + row * pitch + offset, buffer, part_width, part_rows, pitch, column + offset};
    }

    /// The same shape, with its rows packed at another place.
    [[nodiscard]] Patch packed_at(std::byte* place, BufferState* in_buffer) const {
        return {place, in_buffer, width, rows, width};
    }

    [[nodiscard]] Argument as(Mode mode) const {
        const Grid grid = rows == 1 ? Grid{} : Grid{rows, width, pitch, column};
        return {data, bytes(), &type_of<std::byte>, mode, true, false, buffer, nullptr, grid};
    }
};

} // namespace ceria::mpi::detail
