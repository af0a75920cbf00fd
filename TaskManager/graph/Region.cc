#include "graph/Region.h"

namespace ceria::detail {

std::uintptr_t Region::edge_after(std::uintptr_t address) const {
    if (address < begin) return begin;
    if (address >= end()) return none;
    if (!has_gaps()) return end();
    const std::size_t column = (address - begin) % pitch;
    return address - column + (column < width ? width : pitch);
}

bool Region::contains(const Region& other) const {
    if (other.begin < begin || end() < other.end()) return false;
    if (!has_gaps()) return true;
    // Rows a whole number of pitches apart all lie in the same columns.
    const std::size_t rows_to_check = other.pitch % pitch == 0 ? 1 : other.rows;
    for (std::size_t i = 0; i < rows_to_check; ++i) {
        if ((other.row(i).begin - begin) % pitch + other.width > width) return false;
    }
    return true;
}

bool Region::meets(const Region& other) const {
    if (end() <= other.begin || other.end() <= begin) return false;
    if (other.rows > rows) return other.meets(*this);
    if (!has_gaps()) return true;
    if (pitch == other.pitch) {
        const std::size_t shift = (other.begin % pitch + pitch - begin % pitch) % pitch;
        if (width <= shift && shift + other.width <= pitch) return false;
    }
    const std::size_t first = other.has_gaps() && other.begin < begin ? (begin - other.begin) / other.pitch : 0;
    for (std::size_t i = first; i < other.rows && other.row(i).begin < end(); ++i) {
        const Region run = other.row(i);
        if (contains(run.begin) || edge_after(run.begin) < run.end()) return true;
    }
    return false;
}

} // namespace ceria::detail
