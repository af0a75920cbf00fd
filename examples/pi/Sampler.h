#pragma once

#include <ceria/TaskManager.h>

#include <cstdint>

namespace pi {

inline constexpr std::uint64_t max_task_size = std::uint64_t{1} << 31;

struct Experiment {
    std::uint64_t seed = 0;
    std::uint64_t samples = 100'000'000;
    std::uint64_t task_size = std::uint64_t{1} << 24; ///< The samples of one task, from 1 to `max_task_size`.

    [[nodiscard]] std::uint64_t tasks() const { return (samples + task_size - 1) / task_size; }
};

/// Draws points of the unit square. One manager takes one Sampler, and must outlive it.
class Sampler {
public:
    /// Registers the kernel and its CPU twin.
    Sampler(ceria::TaskManager& manager, ceria::Where where);

    /// The points that fall in the quarter circle. They depend on neither the workers nor the task size.
    [[nodiscard]] std::uint64_t count_hits(const Experiment& experiment) const;

private:
    ceria::TaskManager& manager_;
    ceria::Where where_;
};

} // namespace pi
