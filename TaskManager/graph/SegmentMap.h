#pragma once

#include "graph/RegionIndex.h"
#include "graph/Segment.h"
#include "support/Pool.h"

#include <boost/intrusive/set.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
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
    /// Whether a list that has not completed writes the segment's bytes in host memory.
    [[nodiscard]] virtual bool is_arriving(const Segment& segment) const = 0;

protected:
    ~CopyCounter() = default;
};

/// The disjoint segments of one address space, as a list sorted by first byte.
///
/// Most ranges lie beside the one before, and are found from there. For the others a tree indexes the list. It gains
/// entries only where a search has had to walk, so a program that goes through its arrays in order never pays for it.
class SegmentMap {
public:
    /// Bytes that are to have the state of `model`.
    struct Part {
        Region region;
        const Segment* model = nullptr;
    };

    SegmentMap(Pool<Segment>& pool, CopyCounter& copies) : pool_(pool), copies_(copies) {}
    SegmentMap(const SegmentMap&) = delete;
    SegmentMap& operator=(const SegmentMap&) = delete;
    ~SegmentMap() = default;

    /// Cuts and adds segments until some make up exactly the region, and returns the first. A cut leaves the first byte
    /// in the old node, and keeps `Access::first` true.
    ///
    /// The search starts where the last call with that `stream` number ended, so give an argument's index. `column` is
    /// how far into its matrix's row a tile begins.
    Segment& cover(const Region& region, std::size_t stream = 0, std::size_t column = 0) {
        if (region.has_gaps() || has_rectangles()) {
            return *(fingers_[stream % fingers_.size()] = &cover_among_rectangles(region, column));
        }
        return cover_among_runs(region.begin, region.begin + region.width, fingers_[stream % fingers_.size()]);
    }
    /// Whether `cover_loosely` may be called. It is for a Buffer's segments only.
    [[nodiscard]] bool allows_partial_reads() const { return !has_seen_tiles_; }
    /// As `cover` for a run that a task reads, and sets `Access::first`. Where an end falls in a segment with many
    /// users, it leaves that whole and joins its `partial_reads`, since n overlapping reads would otherwise make n
    /// segments with n readers each. A later cut sorts those reads out, so order and marks stay exact. `cover` makes
    /// them whole.
    void cover_loosely(Task& task, Access& access, std::size_t stream);
    /// What `cover` would return for a run, if that is one segment and is the stream's last or the next. Else null.
    Segment* beside_last(std::uintptr_t begin, std::size_t bytes, std::size_t stream) {
        Segment*& finger = fingers_[stream % fingers_.size()];
        Segment* const near = finger == nullptr || finger->begin == begin ? finger : finger->next;
        return near != nullptr && near->begin == begin && near->end - begin == bytes && !near->has_gaps ? finger = near
                                                                                                        : nullptr;
    }

    /// The segments that share a byte with the region.
    [[nodiscard]] std::vector<Segment*> meeting(const Region& region);

    /// Adds a segment for bytes that have none.
    Segment& insert(const Region& region);
    /// Cuts every row where `at` cuts the first, and returns the right part.
    Segment& cut(Segment& segment, std::uintptr_t at);
    /// Keeps that many rows, and returns the rest.
    Segment& cut_rows(Segment& segment, std::size_t rows);
    /// Gives a segment another region with the same first byte. No other segment may have any of its bytes.
    void reshape(Segment& segment, const Region& region);
    /// Puts `parts` in the place of idle segments that have the same bytes, and that may be their models.
    void replace(std::span<Segment* const> segments, std::span<const Part> parts);
    void erase(Segment& segment);
    void clear();

    /// The first segment whose first row ends after `address`, or null.
    [[nodiscard]] Segment* from(std::uintptr_t address);
    [[nodiscard]] bool has_rectangles() const { return !rectangles_.is_empty(); }
    /// Notes that a task has had to step over that many segments more than one. Returns true each time that such steps
    /// have added up to the rows of all segments, which is what `SegmentJoiner::join_idle` costs.
    bool is_due_for_joining(std::size_t extra_steps);
    /// A running count of the reader entries that cuts have duplicated, and a share of those that a partial read may
    /// yet.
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
    Segment& cover_among_runs(std::uintptr_t begin, std::uintptr_t end, Segment*& finger);
    Segment& cover_among_rectangles(const Region& region, std::size_t column);
    void make_reads_whole();
    void link_before(Segment* next, Segment& segment);
    void duplicate(const Segment& from, Segment& to);

    Pool<Segment>& pool_;
    CopyCounter& copies_;
    boost::intrusive::set<Segment, boost::intrusive::key_of_value<BeginOf>> index_;
    RegionIndex<Segment*> rectangles_; ///< The segments with gaps.
    Segment* first_ = nullptr;
    Segment* last_ = nullptr;
    std::size_t readers_copied_ = 0;
    std::size_t rows_ = 0; ///< Of all segments together.
    std::size_t extra_steps_ = 0;
    bool has_seen_tiles_ = false;
    std::array<Segment*, 4> fingers_{}; ///< Where each stream's last range ended.
};

} // namespace ceria::detail
