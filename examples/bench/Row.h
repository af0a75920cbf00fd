#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

/// One contender's measurements. Less is better in every unit.
struct Series {
    std::string name;
    std::vector<double> samples;

    [[nodiscard]] double median() const;
};

/// A goal and the figure that is held against it.
struct Target {
    std::string text;
    double value = 0;
    /// Unset where the goal is for another kind of device.
    std::optional<bool> met;
};

/// One line of the benchmarks' table. Ceria's series is the first.
struct Row {
    std::string title;
    std::string place; ///< The device's name, or the CPU cores.
    std::string unit;
    std::vector<Series> series;
    std::vector<Target> targets = {};
    std::vector<std::string> notes = {};

    /// Null for a contender that was left out.
    [[nodiscard]] const Series* find(std::string_view name) const;

    // Each adds a target on the medians, unless a contender that it names was left out.

    void want_as_fast(std::string_view name, double times, std::string_view other, bool applies = true);
    void want_at_most(std::string_view name, double times, std::string_view other, bool applies = true);
    void want_under(std::string_view name, double limit, bool applies = true);
};

using Rows = std::vector<Row>;

} // namespace bench
