#include "graph/Region.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

std::size_t Region::plane_near(std::uintptr_t address) const {
    return address < begin ? 0 : std::min((address - begin) / plane_pitch, planes - 1);
}

// NOLINTBEGIN(misc-no-recursion): a box asks its planes, and those have none.

std::uintptr_t Region::edge_after(std::uintptr_t address) const {
    if (address < begin) return begin;
    if (address >= end()) return none;
    if (!has_gaps()) return end();
    if (has_planes()) {
        const std::size_t index = plane_near(address);
        return std::min(plane(index).edge_after(address), index + 1 < planes ? plane(index + 1).begin : none);
    }
    const std::size_t column = (address - begin) % pitch;
    return address - column + (column < width ? width : pitch);
}

bool Region::contains(const Region& other) const {
    if (other.begin < begin || end() < other.end()) return false;
    if (!has_gaps()) return true;
    if (has_planes() || other.has_planes()) {
        for (std::size_t i = 0; i < other.rows; ++i) {
            const Region run = other.row(i);
            if (!contains(run.begin) || edge_after(run.begin) < run.end()) return false;
        }
        return true;
    }
    // Rows a whole number of pitches apart all lie in the same columns.
    const std::size_t rows_to_check = other.pitch % pitch == 0 ? 1 : other.rows;
    for (std::size_t i = 0; i < rows_to_check; ++i) {
        if ((other.row(i).begin - begin) % pitch + other.width > width) return false;
    }
    return true;
}

bool Region::meets(const Region& other) const {
    if (end() <= other.begin || other.end() <= begin) return false;
    if (has_planes()) {
        for (std::size_t i = plane_near(other.begin); i < planes && plane(i).begin < other.end(); ++i) {
            if (plane(i).meets(other)) return true;
        }
        return false;
    }
    if (other.rows > rows || other.has_planes()) return other.meets(*this);
    if (!has_gaps()) return true;
    if (pitch == other.pitch || !other.has_gaps()) {
        const auto [low, high] = begin <= other.begin ? std::pair(this, &other) : std::pair(&other, this);
        // All rows of the higher one lie in the same columns, so its first settles it.
        if (!low->has_gaps()) return true;
        const std::size_t row = (high->begin - low->begin) / pitch;
        const std::size_t column = (high->begin - low->begin) % pitch;
        return column < low->width || (column + high->width > pitch && row + 1 < low->rows);
    }
    const std::size_t first = other.begin < begin ? (begin - other.begin) / other.pitch : 0;
    for (std::size_t i = first; i < other.rows && other.row(i).begin < end(); ++i) {
        const Region run = other.row(i);
        if (contains(run.begin) || edge_after(run.begin) < run.end()) return true;
    }
    return false;
}

// NOLINTEND(misc-no-recursion)

} // namespace ceria::detail
