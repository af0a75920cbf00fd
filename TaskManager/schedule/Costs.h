#pragma once

#include "graph/Task.h"
#include "support/RankedQueue.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace ceria::detail {

/// A figure from its last few measurements. Outliers are slow ones, such as a first run that compiles, so it is the
/// lower median.
class Estimate {
public:
    void add(float sample) {
        samples_[count_++ % samples_.size()] = sample;
        std::array<float, kept> sorted = samples_;
        std::fill(sorted.begin() + size(), sorted.end(), FLT_MAX);
        std::sort(sorted.begin(), sorted.end());
        value_ = sorted[(size() - 1) / 2];
    }

    [[nodiscard]] std::size_t size() const { return std::min(count_, kept); }
    [[nodiscard]] float value() const { return value_; }

private:
    static constexpr std::size_t kept = 5;

    std::array<float, kept> samples_{};
    std::size_t count_ = 0;
    float value_ = 0;
};

/// What tasks of one command and size take on one kind of worker. Times are in seconds for a unit of the task's size.
struct Timing {
    Estimate each;           ///< On the CPU workers, all cores' time. On a device, a task's share of a fused launch.
    Estimate alone;          ///< On a device, a launch of few tasks.
    std::uint32_t batch = 0; ///< About how many tasks shared the launches behind `each`.
    std::uint32_t least_batch = UINT32_MAX; ///< The same for `alone`.

    std::uint32_t running = 0;
    double measured_at = 0; ///< `Cost::spent` when it was last tried.
};

/// The tasks of one command whose work items and bytes are each within a factor of two.
struct Cost {
    Timing host;
    std::vector<Timing> devices;
    double spent = 0; ///< Seconds that its tasks were expected to take, on any worker.
    std::uint64_t running = 0;
    std::uint64_t ended = 0;
    /// For tasks so small that choosing would be much of their cost: the last choice, and how often it may be repeated.
    std::int16_t habit = Node::on_host;
    std::uint32_t repeats = 0;
    RankedQueue<Task> held; ///< Until more is known.
};

/// Costs as they are kept between runs.
struct StoredTiming {
    float each = 0;
    float alone = 0;
    std::uint32_t batch = 0;
    std::uint32_t least_batch = 0;
    std::uint32_t samples = 0;
};
/// By the kernel's fingerprint, the size class, and the device's name, which is empty for the CPU workers.
using StoredCosts = std::map<std::tuple<std::uint64_t, std::uint32_t, std::string>, StoredTiming>;

/// The costs of a manager's commands.
class CostTable {
public:
    void open(std::vector<std::string> devices, StoredCosts stored);
    /// The result keeps its address.
    Cost& of(const Task& task);
    /// What was stored, brought up to date. Empty if nothing has been measured since.
    [[nodiscard]] StoredCosts to_store() const;

private:
    using Key = std::pair<std::uint64_t, std::uint32_t>;

    std::vector<std::string> devices_;
    StoredCosts stored_;
    std::map<Key, Cost> costs_;
    std::pair<const Key, Cost>* last_ = nullptr;
};

/// A measure to which the time of tasks of one Cost is taken to be proportional.
float size_of(const Task& task);

} // namespace ceria::detail
