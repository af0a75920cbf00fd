#pragma once

#include "graph/Segment.h"
#include "support/Pool.h"

#include <boost/intrusive/set.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace ceria::detail {

/// Keeps the counts of device copies true while segments are cut, joined and erased.
class CopyCounter {
public:
    /// A new segment has taken over a duplicate of this residence.
    virtual void share(const Residence& residence) = 0;
    /// Lets go of the holders, and leaves the host as the only place.
    virtual void forget(Residence& residence) = 0;
    /// The same, unless the host lacks the value.
    virtual void forget_if_home(Segment& segment) = 0;

protected:
    ~CopyCounter() = default;
};

/// The disjoint segments of one address space, as a sorted list.
///
/// Most ranges lie beside the one before, and are found from there. For the others a tree indexes the list. It gains
/// entries only where a search has had to walk, so a program that goes through its arrays in order never pays for it.
class SegmentMap {
public:
    SegmentMap(Pool<Segment>& pool, CopyCounter& copies) : pool_(pool), copies_(copies) {}
    SegmentMap(const SegmentMap&) = delete;
    SegmentMap& operator=(const SegmentMap&) = delete;
    ~SegmentMap() = default;

    /// Cuts and adds segments until some cover exactly [begin, end), and returns the first. A cut leaves the left
    /// part in the old node, so `Access::first` stays true.
    ///
    /// Calls with one `stream` number tend to follow each other in memory, and then skip the search.
    Segment& cover(std::uintptr_t begin, std::uintptr_t end, std::size_t stream);

    /// Extends a segment over the next one, which is adjacent, alike in all else and no access's first.
    void join_next(Segment& segment);
    void erase(Segment& segment);
    void clear();

    /// The first segment that ends after `address`, or null.
    [[nodiscard]] Segment* from(std::uintptr_t address);
    /// A running count of the reader entries that cuts have duplicated.
    [[nodiscard]] std::size_t readers_copied() const { return readers_copied_; }
    [[nodiscard]] Segment* first() const { return first_; }

private:
    struct BeginOf {
        using type = std::uintptr_t;
        type operator()(const Segment& segment) const { return segment.begin; }
    };

    Segment* from(std::uintptr_t address, Segment* near);
    Segment& insert_before(Segment* next, std::uintptr_t begin, std::uintptr_t end);
    Segment& cut(Segment& segment, std::uintptr_t at);

    Pool<Segment>& pool_;
    CopyCounter& copies_;
    boost::intrusive::set<Segment, boost::intrusive::key_of_value<BeginOf>> index_;
    Segment* first_ = nullptr;
    Segment* last_ = nullptr;
    std::size_t readers_copied_ = 0;
    std::array<Segment*, 4> fingers_{};
};

} // namespace ceria::detail
