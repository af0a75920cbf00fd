#pragma once

#include "gpu/Device.h"
#include "graph/Task.h"

#include <cstddef>
#include <cstdint>

namespace ceria::detail {

/// A kernel on one device, and what its launches have taught.
///
/// NVIDIA reports 256 as every kernel's largest work-group, yet runs up to 1,024 where the registers allow. So a larger
/// group than is known to work is tried, with nothing depending on it, and the answer is kept.
struct KernelState {
    Kernel* kernel = nullptr;
    std::size_t known_original = 0; ///< The largest work-group known to work in each form.
    std::size_t known_rewritten = 0;
    std::size_t refused_rewritten = SIZE_MAX; ///< The smallest that the rewritten form has refused.
    LaunchShape last_chosen;                  ///< The latest local size that Ceria chose, with its range.

    KernelState() = default;
    explicit KernelState(Kernel& built);
    void learn(std::size_t group_size, Form form, bool is_refused);
};

/// How one task runs on one device.
struct Binding {
    Kernel* kernel = nullptr;
    LaunchShape shape;
    Form form = Form::original;
    bool is_trial = false;
    std::uint32_t alignment = widest_alignment; ///< Of its ranges in device memory.
    std::uint64_t device_bytes = 0;             ///< Enough for all its ranges, each rounded up to that.
};

/// Checks a task against its kernel and the device's limits. Throws `ArgumentError`, or `OutOfMemory` if it could not
/// fit in `budget` even alone.
Binding bind(const Task& task, KernelState& state, const DeviceLimits& limits, std::uint64_t budget);

/// Puts the by-value arguments of a bound task in its row. Those given with `in` must be in host memory. Throws
/// `ArgumentError` for a number that does not fit.
void write_values(const Task& task, const Signature& signature, std::byte* row);

} // namespace ceria::detail
