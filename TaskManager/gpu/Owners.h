#pragma once

#include "memory/Copy.h"
#include "trace/Batch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>

namespace ceria::detail::trace {

/// Says which task's argument each byte of a device's memory stands for.
class Owners {
public:
    /// Replaces the owners that those bytes had.
    void assign(DeviceAddress begin, DeviceAddress end, const Batch::Owner& owner);
    void erase(DeviceAddress begin, DeviceAddress end);
    void clear() { runs_.clear(); }
    [[nodiscard]] std::size_t size() const { return runs_.size(); }

    /// Null if that byte has none.
    [[nodiscard]] const Batch::Owner* at(DeviceAddress address) const;

    /// Calls `visit` with each owner of some of those bytes, and with how many it has.
    template <class Visit>
    void for_each(DeviceAddress begin, DeviceAddress end, Visit visit) const {
        for (auto run = runs_.upper_bound(begin); run != runs_.end() && run->second.begin < end; ++run)
            visit(run->second.owner, std::min(end, run->first).offset() - std::max(begin, run->second.begin).offset());
    }

private:
    struct Run {
        DeviceAddress begin;
        Batch::Owner owner;
    };

    std::map<DeviceAddress, Run> runs_; ///< By their ends. They do not overlap.
};

} // namespace ceria::detail::trace
