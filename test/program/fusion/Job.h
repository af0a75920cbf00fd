#pragma once

#include "opencl/ProgramBuilderRig.h"
#include "program/fusion/Generator.h"

#include <ceria/ceria.h>

#include <array>
#include <cstdint>
#include <vector>

namespace ceria::test {

/// A few independent tasks of one generated kernel. All their arguments lie in one array of random words, with gaps.
class FusionJob {
public:
    static constexpr std::size_t tasks = 9;

    using Words = std::vector<std::uint32_t>;

    /// If it `is_ragged`, the tasks have offsets, and ranges up to the size of the kernel's.
    FusionJob(const GeneratedKernel& kernel, std::uint64_t seed, bool is_ragged);

    [[nodiscard]] const Words& start() const { return start_; }

    /// The array after the kernel as written has run for each task, with no code of Ceria's.
    [[nodiscard]] Words run_plain(const ProgramBuilderRig& rig, const cl::Program& program) const;

    /// The array after the tasks have run as `command`. They all become ready at the same moment.
    [[nodiscard]] Words run(TaskManager& manager, int command) const;

private:
    /// The words between a tile's rows.
    static constexpr std::size_t margin = 3;

    [[nodiscard]] detail::Reduction argument(std::uint32_t* words, std::size_t task, std::size_t index) const;

    const GeneratedKernel& kernel_;
    std::array<Extent, tasks> globals_;
    std::array<Extent, tasks> offsets_;
    std::array<std::vector<std::size_t>, tasks> places_; ///< Each argument's first word.
    Words start_;
};

} // namespace ceria::test
