#pragma once

#include "mpi/Array.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

namespace ceria::mpi::detail {

/// Joins the stale runs of a patch into rectangles: equal runs in consecutive rows, of one sender and one origin.
class Parcels {
public:
    struct Parcel {
        int sender;
        Patch bytes;
    };

    Parcels(const Array& array, const Patch& patch) : array_(array), patch_(patch) {}

    /// The runs come in the order of their addresses.
    void add(const Directory::Stale& run, int sender) {
        if (patch_.rows == 1) return parcels_.push_back({sender, array_.patch(run.begin, run.end)});
        const std::size_t width = run.end - run.begin;
        const auto [call, lineage] = run.origin;
        const auto above = growing_.extract({run.begin, width, sender, call, lineage});
        growing_[{run.begin + patch_.pitch, width, sender, call, lineage}] = above ? above.mapped() : parcels_.size();
        if (above) {
            ++parcels_[above.mapped()].bytes.rows;
        } else {
            const std::size_t offset = run.begin - array_.offset_of(patch_.data);
            parcels_.push_back({sender, patch_.part(offset / patch_.pitch, offset % patch_.pitch, 1, width)});
        }
    }

    [[nodiscard]] const std::vector<Parcel>& all() const { return parcels_; }

private:
    const Array& array_;
    const Patch& patch_;
    std::vector<Parcel> parcels_;
    /// Indices of parcels. The key starts with the offset where the parcel's next row would be.
    std::map<std::tuple<std::size_t, std::size_t, int, std::uint64_t, std::uint64_t>, std::size_t> growing_;
};

} // namespace ceria::mpi::detail
