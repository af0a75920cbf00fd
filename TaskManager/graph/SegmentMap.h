#pragma once

#include "graph/Footprint.h"
#include "graph/RegionIndex.h"
#include "graph/Segment.h"
#include "support/Pool.h"

#include <boost/intrusive/set.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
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
    /// Notes that only that copy has the segment's value, since an express task has written it there.
    virtual void write_in(Segment& segment, Copy& copy) = 0;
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
    /// how far into its matrix's row a tile begins, and leaves room for its width there.
    Segment& cover(const Region& region, std::size_t stream = 0, std::size_t column = 0) {
        if (region.has_gaps() || has_rectangles()) {
            return *(fingers_[stream % fingers_.size()] = &cover_among_rectangles(region, column));
        }
        return cover_among_runs(region.begin, region.begin + region.width, fingers_[stream % fingers_.size()]);
    }
    /// The same for a box of a Buffer.
    Segment& cover_box(const Region& box, const Lattice& lattice);
    /// Whichever of the two suits a range.
    Segment& cover_range(const Footprint& range, std::size_t stream = 0) {
        const auto& [region, lattice] = range;
        if (!region.has_gaps()) return cover(region, stream);
        if (lattice.plane_pitch != 0) return cover_box(region, lattice);
        // Tiles that a `WriteLog` has joined may run on past the end of their matrix's row.
        return cover(region, stream,
                     std::min((region.begin - lattice.plane) % lattice.pitch, region.pitch - region.width));
    }
    /// Whether `cover_loosely` may be called. It is for a Buffer's segments only.
    [[nodiscard]] bool allows_partial_reads() const { return !has_seen_tiles_; }
    /// As `cover` for a run that a task reads, and sets `Access::first`. Where an end falls in a segment with many
    /// users, it leaves that whole and joins its `partial_reads`, since n overlapping reads would otherwise make n
    /// segments with n readers each. A later cut sorts those reads out, so order and marks stay exact. `cover` makes
    /// them whole.
    void cover_loosely(Task& task, Access& access, std::size_t stream);
    /// What `cover` would return for a run, if that needs neither a cut nor a search. Else null.
    Segment* find_run(std::uintptr_t begin, std::size_t bytes, std::size_t stream) {
        Segment*& finger = fingers_[stream % fingers_.size()];
        Segment* first = finger == nullptr || finger->begin == begin ? finger : finger->next;
        if (first == nullptr || first->begin != begin) first = remembered(begin);
        if (first == nullptr) return nullptr;
        const std::uintptr_t end = begin + bytes;
        for (Segment* last = first; !last->has_gaps; last = last->next) {
            if (last->end == end) {
                finger = last;
                return first;
            }
            if (last->end > end || last->next == nullptr || last->next->begin != last->end) break;
        }
        finger = first;
        return nullptr;
    }

    /// The one run that has all of a region, or null. `stream` is as for `cover`.
    [[nodiscard]] Segment* holding(const Region& region, std::size_t stream) {
        Segment*& finger = fingers_[stream % fingers_.size()];
        finger = from(region.begin, finger);
        return finger != nullptr && finger->begin <= region.begin && region.end() <= finger->end ? finger : nullptr;
    }
    /// The segments that share a byte with the region.
    [[nodiscard]] std::vector<Segment*> meeting(const Region& region);

    /// Adds a segment for bytes that have none.
    Segment& insert(const Region& region);
    /// Cuts every row where `at` cuts the first, and returns the right part. The segment has no planes.
    Segment& cut(Segment& segment, std::uintptr_t at);
    /// Leaves the segment `kept`, which has its first byte, and returns a new one for the rest.
    Segment& split(Segment& segment, const Region& kept, const Region& rest);
    /// Gives a segment another region with the same first byte. No other segment may have any of its bytes.
    void reshape(Segment& segment, const Region& region);
    /// Puts `parts` in the place of idle segments that have the same bytes, and that may be their models.
    void replace(std::span<Segment* const> segments, std::span<const Part> parts);
    void erase(Segment& segment);
    void clear();

    /// The first segment whose first row ends after `address`, or null.
    [[nodiscard]] Segment* from(std::uintptr_t address);
    [[nodiscard]] bool has_rectangles() const { return !rectangles_.is_empty(); }
    /// Of all segments together, so at least their number.
    [[nodiscard]] std::size_t rows() const { return rows_; }
    /// Notes that a task has had to step over that many segments more than one. Returns true each time that such steps
    /// have added up to the rows of all segments, which is what `SegmentJoiner::join_idle` costs, and to `least`.
    bool is_due_for_joining(std::size_t extra_steps, std::size_t least = 0) {
        if ((extra_steps_ += extra_steps) < std::max(rows_, least)) return false;
        extra_steps_ = 0;
        return true;
    }
    /// Notes that a task has crossed several segments with a range that is no box. Returns true if it comes so soon
    /// after a box that the next step of the program is likely to name that again, and would undo any joining.
    bool awaits_boxes() { return crossings_until_join_ != 0 && --crossings_until_join_ != 0; }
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

    [[nodiscard]] std::size_t memo_place(std::uintptr_t begin) const {
        return begin * 0x9E3779B97F4A7C15 >> memo_shift_;
    }
    /// The segment that begins there, if a search has found it before. Else null.
    [[nodiscard]] Segment* remembered(std::uintptr_t begin) const {
        if (memo_.empty()) return nullptr;
        const auto& [address, segment] = memo_[memo_place(begin)];
        return address == begin ? segment : nullptr;
    }
    void remember(Segment& segment);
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
    /// What the tree has found, by a hash of the first byte. It grows with the searches that it could have saved.
    std::vector<std::pair<std::uintptr_t, Segment*>> memo_;
    unsigned memo_shift_ = 0;
    std::size_t searches_ = 0;         ///< Since it last grew.
    RegionIndex<Segment*> rectangles_; ///< The segments with gaps.
    Segment* first_ = nullptr;
    Segment* last_ = nullptr;
    std::size_t readers_copied_ = 0;
    std::size_t rows_ = 0;
    std::size_t extra_steps_ = 0;
    std::uint32_t crossings_until_join_ = 0;
    bool has_seen_tiles_ = false;
    std::array<Segment*, 4> fingers_{}; ///< Where each stream's last range ended.
};

} // namespace ceria::detail
