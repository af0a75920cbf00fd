#pragma once

#include "graph/Segment.h"
#include "support/Pool.h"

#include <boost/intrusive/set.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Keeps the counts of device copies true while segments are cut, joined and erased.
class CopyCounter {
public:
    /// A new segment has taken over a duplicate of this residence.
    virtual void share(const Residence& residence) = 0;
    /// Lets go of the holders, and leaves the host as the only place.
    virtual void forget(Residence& residence) = 0;
    /// The same for lent bytes, unless the host lacks the value.
    virtual void forget_if_home(Segment& segment) = 0;

protected:
    ~CopyCounter() = default;
};

/// The disjoint segments of one address space, as a list sorted by first byte.
///
/// Most ranges lie beside the one before, and are found from there. For the others a tree indexes the list. It gains
/// entries only where a search has had to walk, so a program that goes through its arrays in order never pays for it.
class SegmentMap {
public:
    SegmentMap(Pool<Segment>& pool, CopyCounter& copies) : pool_(pool), copies_(copies) {}
    SegmentMap(const SegmentMap&) = delete;
    SegmentMap& operator=(const SegmentMap&) = delete;
    ~SegmentMap() = default;

    /// Cuts and adds segments until some make up exactly the region, and returns the first. A cut leaves the first byte
    /// in the old node, so `Access::first` stays true.
    ///
    /// Calls with one `stream` number tend to follow each other in memory, and then skip the search. `column` is how
    /// far into its matrix's row a tile begins.
    Segment& cover(const Region& region, std::size_t stream = 0, std::size_t column = 0) {
        if (!region.has_gaps() && rectangles_.empty())
            return cover_among_runs(region.begin, region.begin + region.width, stream);
        Segment& first = cover_among_rectangles(region, column);
        first.map = this;
        return first;
    }

    /// The segments that share a byte with the region.
    [[nodiscard]] std::vector<Segment*> meeting(const Region& region);

    /// The next segment whose first row may meet the region, or null. It skips most of those between a tile's rows.
    [[nodiscard]] Segment* next_near(const Segment& segment, const Region& region);

    /// Extends a segment over the next one, which is adjacent, alike in all else and no access's first. Neither has
    /// gaps.
    void join_next(Segment& segment);
    void erase(Segment& segment);
    void clear();

    /// The first segment whose first row ends after `address`, or null.
    [[nodiscard]] Segment* from(std::uintptr_t address);
    /// A running count of the reader entries that cuts have duplicated.
    [[nodiscard]] std::size_t readers_copied() const { return readers_copied_; }
    [[nodiscard]] Segment* first() const { return first_; }
    template <class Visit>
    void for_each(Visit visit) {
        for (Segment* segment = first_; segment != nullptr; segment = segment->next) visit(*segment);
    }

private:
    struct BeginOf {
        using type = std::uintptr_t;
        type operator()(const Segment& segment) const { return segment.begin; }
    };

    Segment* from(std::uintptr_t address, Segment* near);
    Segment& insert_before(Segment* next, std::uintptr_t begin, std::uintptr_t end);
    Segment& cover_among_runs(std::uintptr_t begin, std::uintptr_t end, std::size_t stream);
    /// Cuts every row where `at` cuts the first, and returns the right part.
    Segment& cut(Segment& segment, std::uintptr_t at);
    void duplicate(const Segment& from, Segment& to);

    Segment& cover_among_rectangles(const Region& region, std::size_t column);
    /// Cuts a segment into parts that the region has wholly or not at all, and adds those that it has to `inside`.
    void trim(Segment& segment, const Region& region, std::size_t column, std::vector<Segment*>& inside);
    /// The same, where the region cuts all its rows alike.
    void cut_columns(Segment& segment, const Region& region, std::vector<Segment*>& inside);
    /// Keeps that many rows, and returns the rest.
    Segment& cut_rows(Segment& segment, std::size_t rows);
    void set_rows(Segment& segment, std::size_t rows, std::size_t pitch);

    Pool<Segment>& pool_;
    CopyCounter& copies_;
    boost::intrusive::set<Segment, boost::intrusive::key_of_value<BeginOf>> index_;
    /// The segments with gaps, by the power of two that bounds their span and then by first byte.
    std::map<std::pair<std::uint32_t, std::uintptr_t>, Segment*> rectangles_;
    Segment* first_ = nullptr;
    Segment* last_ = nullptr;
    std::size_t readers_copied_ = 0;
    std::array<Segment*, 4> fingers_{};
};

} // namespace ceria::detail
