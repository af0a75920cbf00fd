// The checks that the modes, `tile`, `box` and `reduce` make before there is a task.

#include "support/Types.h"

#include <ceria/Box.h>
#include <ceria/Error.h>
#include <ceria/Reduce.h>
#include <ceria/Tile.h>

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <string>

namespace ceria::detail {

void refuse_gaps(std::string_view type) {
    throw UsageError(fmt::format("the elements of this {} are not adjacent in memory, so it is no range: name them as "
                                 "a tile() of the whole array, or copy them into a contiguous container",
                                 type));
}

std::size_t locate_tile(std::size_t count, std::size_t row, const Grid& grid) {
    const bool is_empty = grid.rows == 0 || grid.cols == 0;
    bool fits =
        grid.ld != 0 && grid.first_col <= grid.ld && grid.cols <= grid.ld - grid.first_col && grid.rows <= UINT32_MAX;
    if (fits) {
        // The matrix's last row may stop short of `ld`.
        const std::size_t rows_there =
            count / grid.ld + (count % grid.ld >= (is_empty ? 1 : grid.first_col + grid.cols) ? 1 : 0);
        fits = row <= rows_there && grid.rows <= rows_there - row;
    }
    if (fits) return is_empty ? 0 : row * grid.ld + grid.first_col;
    const auto shown = [](std::size_t size) { return static_cast<std::ptrdiff_t>(size); };
    if (grid.rows > UINT32_MAX && shown(grid.rows) > 0)
        throw UsageError(fmt::format("a tile has fewer than 2^32 rows, and this one has {}", grid.rows));
    throw UsageError(fmt::format("a tile of {} by {} at row {}, column {} leaves a matrix of {} elements in rows of {}",
                                 shown(grid.rows), shown(grid.cols), shown(row), shown(grid.first_col), count,
                                 shown(grid.ld)));
}

BoxPlace locate_box(std::size_t count, const Extent& shape, const Extent& corner, const Extent& size, const char* file,
                    int line) {
    const auto text_of = [](const Extent& extent) {
        const auto shown = [&](std::size_t d) { return static_cast<std::ptrdiff_t>(extent.sizes[d]); };
        return fmt::format("{{{}, {}, {}}}", shown(0), shown(1), shown(2));
    };
    const auto refuse = [&](const std::string& cause) {
        throw UsageError(fmt::format("box ({}:{}): {}", std::filesystem::path(file).filename().string(), line, cause));
    };
    if (shape.dimensions != 3 || corner.dimensions != 3 || size.dimensions != 3)
        refuse("its array's shape, its corner and its size each need three numbers");
    const auto [nx, ny, nz] = shape.sizes;
    std::size_t plane = 0;
    std::size_t all = 0;
    if (shape.negative || __builtin_mul_overflow(nx, ny, &plane) || __builtin_mul_overflow(plane, nz, &all) ||
        all > count)
        refuse(fmt::format("its array has {} elements, which is too few for a shape of {}", count, text_of(shape)));
    for (std::size_t d = 0; d < 3; ++d) {
        if (corner.sizes[d] > shape.sizes[d] || size.sizes[d] > shape.sizes[d] - corner.sizes[d])
            refuse(fmt::format("a size of {} at {} leaves an array of {}", text_of(size), text_of(corner),
                               text_of(shape)));
    }
    const auto [x, y, z] = corner.sizes;
    const auto [width, height, depth] = size.sizes;
    if (width == 0 || height == 0 || depth == 0) return {0, {0, 0, 1, 0, 0, 1}};
    if (height * depth > UINT32_MAX)
        refuse(fmt::format("it has {} rows, but must have fewer than 2^32", height * depth));
    return {z * plane + y * nx + x, {height, width, nx, y * nx + x, depth, plane}};
}

void refuse_pitched_reduction() {
    throw ArgumentError("a reduction's tile cannot be pitched, since its private copy is packed");
}

void convert_identity(const Type& given, const void* from, const Type& wanted, void* to) {
    if (feeds_value(given, given.size, wanted) && copy_value(given, from, wanted, to)) return;
    const std::string value = given.is_number ? number_text(given, from) : fmt::format("a {}", given.name);
    throw ArgumentError(
        fmt::format("a reduction's identity is {}, which does not fit its elements of {}", value, wanted.name));
}

} // namespace ceria::detail
