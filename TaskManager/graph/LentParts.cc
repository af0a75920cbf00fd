#include "graph/LentParts.h"

#include "graph/RunMap.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace ceria::detail {

namespace {

/// Stacks runs of bytes into rectangles, where they lie one above the other in a matrix.
class PartStacker {
public:
    explicit PartStacker(const Lattice& lattice) : lattice_(lattice) {}

    /// Takes them in address order.
    void add(const Region& run, Mode mode) {
        if (run.width >= lattice_.pitch) return parts_.push_back(part_of(run, mode, nullptr));
        // A rectangle does not go on from the end of one row to the start of the next.
        const std::size_t in_this_row = std::min(run.width, lattice_.pitch - column_of(run.begin));
        add_row({run.begin, in_this_row}, mode);
        if (in_this_row != run.width) add_row({run.begin + in_this_row, run.width - in_this_row}, mode);
    }

    std::vector<Argument> take() { return std::move(parts_); }

private:
    [[nodiscard]] std::size_t column_of(std::uintptr_t address) const {
        return (address + lattice_.pitch - lattice_.plane % lattice_.pitch) % lattice_.pitch;
    }

    void add_row(const Region& row, Mode mode) {
        const std::size_t column = column_of(row.begin);
        const auto [lowest, is_first] = lowest_in_column_.try_emplace(column, parts_.size());
        if (!is_first) {
            Argument& above = parts_[lowest->second];
            const Region its = region_of_part(above);
            if (above.mode == mode && its.width == row.width && its.begin + its.rows * lattice_.pitch == row.begin) {
                above.count += row.width;
                above.grid = {.rows = its.rows + 1, .cols = row.width, .ld = lattice_.pitch, .first_col = column};
                return;
            }
        }
        lowest->second = parts_.size();
        parts_.push_back(part_of(row, mode, nullptr));
    }

    Lattice lattice_;
    std::vector<Argument> parts_;
    std::map<std::size_t, std::size_t> lowest_in_column_;
};

} // namespace

void LentParts::add(const Access& access) {
    const auto [region, lattice] = Footprint::of(access);
    Hull& hull = hulls_[region.begin];
    hull.end = std::max(hull.end, region.end());
    if (region.has_gaps()) hull.lattice = {lattice.plane, region.pitch};
    if (is_settled(region.hull(), access.writes)) return;
    for (std::size_t row = 0; row < region.rows; ++row) {
        if (!is_settled(region.row(row), access.writes))
            add_run(region.row(row), mode_of_part(access.reads, access.writes));
    }
}

LentParts::Runs::const_iterator LentParts::first_run_past(std::uintptr_t address) const {
    const auto after = runs_.upper_bound(address);
    return after != runs_.begin() && std::prev(after)->second.end > address ? std::prev(after) : after;
}

bool LentParts::has(const Region& region) const {
    if (has_run(region.hull())) return true;
    for (std::size_t row = 0; row < region.rows; ++row) {
        if (!has_run(region.row(row))) return false;
    }
    return true;
}

bool LentParts::has_run(const Region& run) const {
    std::uintptr_t at = run.begin;
    for (auto next = first_run_past(at); at < run.end() && next != runs_.end() && next->first <= at; ++next)
        at = next->second.end;
    return at >= run.end();
}

bool LentParts::is_settled(const Region& run, bool writes) const {
    const auto known = first_run_past(run.begin);
    return known != runs_.end() && known->first <= run.begin && run.end() <= known->second.end &&
           (!writes || known->second.mode != Mode::in);
}

/// The first use of a byte settles whether its old value is needed.
void LentParts::add_run(const Region& run, Mode mode) {
    cut_run_at(runs_, run.begin);
    cut_run_at(runs_, run.end());
    for (std::uintptr_t at = run.begin; at < run.end();) {
        auto next = runs_.lower_bound(at);
        if (next == runs_.end() || next->first != at) {
            const std::uintptr_t end = next == runs_.end() ? run.end() : std::min(next->first, run.end());
            next = runs_.emplace_hint(next, at, Run{end, mode});
            bytes_ += end - at;
        } else if (next->second.mode == Mode::in && mode != Mode::in) {
            next->second.mode = Mode::inout;
        }
        at = next->second.end;
    }

    auto left = runs_.find(run.begin);
    if (left != runs_.begin()) --left;
    for (auto right = std::next(left); right != runs_.end() && right->first <= run.end(); right = std::next(left)) {
        if (left->second.end == right->first && left->second.mode == right->second.mode) {
            left->second.end = right->second.end;
            runs_.erase(right);
        } else {
            left = right;
        }
    }
}

std::vector<LentParts::Area> LentParts::areas(std::size_t alignment) const {
    std::vector<Area> areas;
    for (auto next = hulls_.begin(); next != hulls_.end();) {
        const std::uintptr_t begin = next->first;
        Hull all = next->second;
        const auto joins = [&](std::uintptr_t at) {
            return at < all.end || (at == all.end && (at - begin) % alignment == 0);
        };
        for (++next; next != hulls_.end() && joins(next->first); ++next) {
            all.end = std::max(all.end, next->second.end);
            if (all.lattice.pitch == 0) all.lattice = next->second.lattice;
        }
        const Region region{begin, all.end - begin};
        areas.push_back({region, parts_in(region, all.lattice)});
    }
    return areas;
}

std::vector<Argument> LentParts::parts_in(const Region& area, const Lattice& lattice) const {
    PartStacker stacker(lattice);
    for (auto run = first_run_past(area.begin); run != runs_.end() && run->first < area.end(); ++run) {
        const std::uintptr_t begin = std::max(run->first, area.begin);
        stacker.add({begin, std::min(run->second.end, area.end()) - begin}, run->second.mode);
    }
    return stacker.take();
}

} // namespace ceria::detail
