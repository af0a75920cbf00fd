// The pi example's sampler, which moves no data but its count.

#include "Workloads.h"
#include "peers/Ways.h"
#include "pi/Sampler.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <optional>

namespace bench {
namespace {

/// Every run must count the same hits, within five standard deviations of a quarter circle's share.
class Hits final : public Problem {
public:
    explicit Hits(std::uint64_t samples) : samples_(static_cast<double>(samples)) {}

    void reset() override { latest_ = 0; }
    [[nodiscard]] bool solved() const override {
        constexpr double share = std::numbers::pi / 4;
        const double error = static_cast<double>(latest_) - share * samples_;
        return latest_ == first_ && std::abs(error) <= 5 * std::sqrt(samples_ * share * (1 - share));
    }

    void record(std::uint64_t hits) {
        latest_ = hits;
        if (!first_) first_ = hits;
    }

private:
    double samples_;
    std::uint64_t latest_ = 0;
    std::optional<std::uint64_t> first_;
};

} // namespace

Rows pi_ways(const Settings& settings) {
    pi::Experiment experiment;
    experiment.samples = settings.size(1 << 27, 1 << 17);
    Hits hits(experiment.samples);
    Ways ways;
    std::vector<Contender> contenders;
    for (Way& way : ways) {
        const pi::Sampler sampler(way.manager, way.where);
        way.warm_up();
        contenders.push_back({way.name, &hits, 1, [&, sampler] { hits.record(sampler.count_hits(experiment)); }});
    }
    return {ways.race(settings, fmt::format("{} samples, {} to a task", experiment.samples, experiment.task_size),
                      contenders)};
}

} // namespace bench
