#pragma once

#include "graph/Access.h"
#include "support/SpinLock.h"

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/set_hook.hpp>

#include <cstdint>
#include <memory>

namespace ceria::detail {

struct Copy;
struct Failure;
struct Task;

/// Where the current value of a segment's bytes is. The Directory keeps it.
struct Residence {
    /// The device copies that hold the value. While the host's is stale, the first is the one that was written.
    boost::container::small_vector<Copy*, 1> holders;
    /// The number of the last list of `source` that writes the bytes in host memory, or 0.
    std::uint64_t home_after = 0;
    std::uint64_t written_by = 0; ///< The serial of the last task to write it on a device.
    std::uint16_t source = 0;
    bool is_stale = false; ///< The host lacks the value, and no download of it is on its way.

    friend bool operator==(const Residence&, const Residence&) = default;
};

using SegmentHook = boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>,
                                                    boost::intrusive::optimize_size<true>>;

/// A run of bytes that every unfinished task names either wholly or not at all. Order, failure marks and residence
/// share it, so that an argument costs one look-up.
struct alignas(cache_line) Segment : SegmentHook {
    /// An entry is out of date once the task's serial differs, so a reader ends without searching the list.
    struct Reader {
        Task* task;
        std::uint64_t serial;
    };

    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    Segment* previous = nullptr;
    Segment* next = nullptr;
    std::uint32_t users = 0;        ///< Accesses of unfinished tasks that cover it.
    std::uint32_t starts = 0;       ///< Those among them that begin here.
    std::uint32_t device_users = 0; ///< Those among the users whose task may still run on a device.
    bool is_indexed = false;
    Task* writer = nullptr; ///< The last task spawned to write it, until that ends.
    std::shared_ptr<Failure> mark;
    boost::container::small_vector<Reader, 1> readers; ///< Spawned since the last writer.
    Residence residence;

    [[nodiscard]] std::size_t bytes() const { return end - begin; }
};

/// Visits the segments of an admitted task's argument in address order. `visit` may erase the one that it is given.
template <class Visit>
void for_each_segment(const Access& access, Visit visit) {
    if (!access.is_ordered()) return;
    for (Segment* segment = access.first;;) {
        Segment* const next = segment->end == access.end() ? nullptr : segment->next;
        visit(*segment);
        if (next == nullptr) return;
        segment = next;
    }
}

} // namespace ceria::detail
