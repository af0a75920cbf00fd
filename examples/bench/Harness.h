#pragma once

#include "Row.h"

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Settings {
    unsigned repeats = 5;
    bool quick = false; ///< Small sizes, which show that everything works and say little about speed.
    unsigned cores = 0; ///< The cores that this process may use.

    [[nodiscard]] std::size_t size(std::size_t full, std::size_t small) const { return quick ? small : full; }
};

/// Data that contenders work on, and what they must make of it.
class Problem {
public:
    Problem() = default;
    Problem(const Problem&) = delete;
    Problem& operator=(const Problem&) = delete;
    virtual ~Problem() = default;

    /// Sets the data up so that what an earlier run left behind, here or on a device, is not a solution.
    virtual void reset() = 0;
    [[nodiscard]] virtual bool solved() const = 0;
};

/// One way to solve a problem. Only `run` is timed.
struct Contender {
    std::string name;
    Problem* problem = nullptr;
    double items = 1; ///< What a run's cost is divided by: its tasks, as a rule.
    std::function<void()> run;
    std::function<void()> before = [] {};
    std::function<void()> after = [] {};
};

/// Seconds on the clock, and on the cores for all the process's threads.
struct Cost {
    double wall = 0;
    double cpu = 0;
};

using Meter = double (*)(Cost);

inline double milliseconds(Cost cost) {
    return cost.wall * 1e3;
}
inline double microseconds(Cost cost) {
    return cost.wall * 1e6;
}
inline double percent_of_a_core(Cost cost) {
    return 100 * cost.cpu / cost.wall;
}

Cost cost_of(const std::function<void()>& action);

/// Runs a contender once, after the threads of the one before it have stopped spinning. Throws if its result is wrong.
Cost sample(const Contender& contender);

/// Samples the contenders in shuffled turns, `repeats` times after one round that warms them up. The series are in
/// their order.
std::vector<Series> race(const std::vector<Contender>& contenders, unsigned repeats, Meter meter);

} // namespace bench
