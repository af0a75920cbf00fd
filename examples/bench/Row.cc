#include "Row.h"

#include <fmt/core.h>

#include <algorithm>

namespace bench {
namespace {

std::optional<bool> verdict(bool met, bool applies) {
    return applies ? std::optional(met) : std::nullopt;
}

} // namespace

double Series::median() const {
    std::vector<double> sorted = samples;
    std::sort(sorted.begin(), sorted.end());
    return (sorted.at((sorted.size() - 1) / 2) + sorted.at(sorted.size() / 2)) / 2;
}

const Series* Row::find(std::string_view name) const {
    const auto found = std::find_if(series.begin(), series.end(), [&](const Series& one) { return one.name == name; });
    return found == series.end() ? nullptr : &*found;
}

void Row::want_as_fast(std::string_view name, double times, std::string_view other, bool applies) {
    if (find(name) == nullptr || find(other) == nullptr) return;
    const double speed = find(other)->median() / find(name)->median();
    targets.push_back({fmt::format("[{}] at least {} times as fast as [{}]", name, times, other), speed,
                       verdict(speed >= times, applies)});
}

void Row::want_at_most(std::string_view name, double times, std::string_view other, bool applies) {
    if (find(name) == nullptr || find(other) == nullptr) return;
    const double ratio = find(name)->median() / find(other)->median();
    targets.push_back(
        {fmt::format("[{}] at most {} times [{}]", name, times, other), ratio, verdict(ratio <= times, applies)});
}

void Row::want_under(std::string_view name, double limit, bool applies) {
    if (find(name) == nullptr) return;
    const double value = find(name)->median();
    targets.push_back({fmt::format("[{}] under {} {}", name, limit, unit), value, verdict(value < limit, applies)});
}

} // namespace bench
