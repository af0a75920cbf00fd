#pragma once

// Generated kernels for NVIDIA's cards, in both languages, that between them do all that a merged launch must survive.

#include "program/Api.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ceria::test {

/// Of each range that such a kernel gets. No task has more work items.
inline constexpr std::size_t sample_words = 2048;

/// The struct that each takes by value.
struct SampleValues {
    std::uint32_t factor;
    std::uint8_t small;
    std::uint64_t large;
};

/// It takes `(uint salt, SampleValues, uint* out, const uint* a, const uint* b)`, and then local memory if it says so.
/// What it leaves in `out` depends on all of those, and on nothing that the order of its threads could change.
struct SampleKernel {
    std::string name;
    bool takes_local = false; ///< Of a word for each item of a work-group.
    bool needs_whole_warps = false;
    bool ignores_groups = false; ///< Any work-groups will do. Its range is at most 2,048 long, or 32 by 8 by 8.
};

struct Sample {
    std::string text;
    std::vector<SampleKernel> kernels;
};

/// Every trait is in some kernel.
Sample generate_sample(std::uint64_t seed, detail::Api api);

} // namespace ceria::test
