#include "gpu/Owners.h"

namespace ceria::detail::trace {

void Owners::assign(DeviceAddress begin, DeviceAddress end, const Batch::Owner& owner) {
    erase(begin, end);
    runs_.emplace(end, Run{begin, owner});
}

void Owners::erase(DeviceAddress begin, DeviceAddress end) {
    for (auto run = runs_.upper_bound(begin); run != runs_.end() && run->second.begin < end;) {
        if (run->second.begin < begin) runs_.emplace_hint(run, begin, run->second);
        if (run->first > end) {
            run->second.begin = end;
            return;
        }
        run = runs_.erase(run);
    }
}

const Batch::Owner* Owners::at(DeviceAddress address) const {
    const auto run = runs_.upper_bound(address);
    return run != runs_.end() && run->second.begin <= address ? &run->second.owner : nullptr;
}

} // namespace ceria::detail::trace
