#include "schedule/Costs.h"

#include <bit>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::size_t most_stored = 4096;

std::uint64_t items_of(const Task& task) {
    return task.global.sizes[0] * task.global.sizes[1] * task.global.sizes[2];
}

std::uint64_t bytes_of(const Task& task) {
    std::uint64_t bytes = 0;
    for (const Access& access : task.accesses) bytes += access.is_ordered() ? access.bytes : 0;
    return bytes;
}

void restore(Timing& timing, const StoredTiming& stored) {
    // Few enough that two new measurements outvote them.
    for (std::uint32_t i = 0; i < std::min(stored.samples, 3U); ++i) {
        timing.each.add(stored.each);
        timing.alone.add(stored.alone);
    }
    timing.batch = stored.batch;
    timing.least_batch = stored.least_batch;
}

} // namespace

float size_of(const Task& task) {
    return static_cast<float>(items_of(task)) + static_cast<float>(bytes_of(task));
}

void CostTable::open(std::vector<std::string> devices, StoredCosts stored) {
    devices_ = std::move(devices);
    stored_ = std::move(stored);
}

Cost& CostTable::of(const Task& task) {
    const Key key{task.kernel->fingerprint,
                  static_cast<std::uint32_t>(std::bit_width(items_of(task)) << 8U | std::bit_width(bytes_of(task)))};
    if (last_ != nullptr && last_->first == key) return last_->second;
    const auto [entry, is_new] = costs_.try_emplace(key);
    last_ = &*entry;
    Cost& cost = entry->second;
    if (!is_new) return cost;
    const auto recall = [&](Timing& timing, const std::string& worker) {
        if (const auto stored = stored_.find({key.first, key.second, worker}); stored != stored_.end())
            restore(timing, stored->second);
    };
    recall(cost.host, "");
    for (const std::string& device : devices_) recall(cost.devices.emplace_back(), device);
    return cost;
}

StoredCosts CostTable::to_store() const {
    StoredCosts all;
    for (const auto& entry : costs_) {
        const auto keep = [&](const Timing& timing, const std::string& worker) {
            if (timing.each.size() == 0) return;
            all[{entry.first.first, entry.first.second, worker}] = {
                timing.each.value(), timing.alone.value(), timing.batch, timing.least_batch,
                static_cast<std::uint32_t>(std::max(timing.each.size(), timing.alone.size()))};
        };
        keep(entry.second.host, "");
        for (std::size_t i = 0; i < devices_.size(); ++i) keep(entry.second.devices[i], devices_[i]);
    }
    if (!all.empty() && stored_.size() < most_stored) all.insert(stored_.begin(), stored_.end());
    return all;
}

} // namespace ceria::detail
