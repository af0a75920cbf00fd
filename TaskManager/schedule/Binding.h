#pragma once

#include "gpu/Device.h"
#include "graph/Task.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ceria::detail {

/// How one task runs on one device.
struct Binding {
    /// An argument that feeds a `global` or `constant` pointer.
    struct Range {
        std::uint32_t argument;
        std::uint32_t carrier; ///< The argument that stands for it: itself, or its twin.
        std::uint32_t row_offset;
        std::uint32_t alignment;       ///< What the kernel needs of the address, through this pointer or a twin.
        std::uint32_t least_alignment; ///< What the launch needs of a copy that is on the device already.
        bool owns_copy;                ///< It is not empty, and no earlier pointer has its carrier.
    };

    Kernel* kernel = nullptr;
    std::uint64_t version = 0; ///< Tasks bound by one Binder at one version differ only in their values and addresses.
    std::vector<Range> ranges;
    std::vector<std::uint32_t> values; ///< The arguments that feed by-value parameters.
    LaunchShape shape;
    Form form = Form::original;
    bool is_trial = false;
    bool is_always_trial = false;               ///< No launch of it could make the next one sure.
    bool reads_values = false;                  ///< Some by-value parameter is fed from the program's memory.
    std::uint32_t alignment = widest_alignment; ///< Of its ranges in device memory.
    std::uint64_t device_bytes = 0;             ///< Enough for all its ranges, each rounded up to that.
};

/// A kernel on one device: checks tasks against it, and keeps what its launches have taught.
///
/// NVIDIA reports 256 as every kernel's largest work-group, yet runs up to 1,024 where the registers allow. So a larger
/// group than is known to work is tried, with nothing depending on it, and the answer is kept.
class Binder {
public:
    /// `budget` is the device memory that Ceria may use.
    Binder(Kernel& kernel, const DeviceLimits& limits, std::uint64_t budget);

    /// Throws `ArgumentError`, or `OutOfMemory` if the task could not fit even alone. The result lasts until the next
    /// call.
    const Binding& bind(const Task& task);

    [[nodiscard]] Kernel& kernel() const { return kernel_; }

    /// Notes that a trial ran in this form.
    void learn(std::size_t group_size, Form form);

private:
    /// All that a binding depends on in one argument.
    struct Outline {
        const Type* type;
        std::size_t bytes;
        std::uint32_t twin;
        Mode mode;
        bool has_gaps;
    };

    [[nodiscard]] bool is_like_last(const Task& task) const;
    const Binding& bind_anew(const Task& task);

    Kernel& kernel_;
    DeviceLimits limits_;
    std::uint64_t budget_;
    std::size_t known_original_; ///< The largest work-group known to work in each form.
    std::size_t known_rewritten_;
    std::size_t refused_rewritten_; ///< The smallest that the rewritten form cannot run.

    // The tasks of a flood are alike, so only the first is checked. There is no last binding while its kernel is null.
    Binding last_;
    Extent last_global_;
    Extent last_local_;
    std::vector<Outline> last_arguments_;
};

/// An argument's operand, unless it is a range. OpenCL refuses local memory of size zero.
inline Operand unplaced_operand(const Access& access) {
    return {.address = {}, .bytes = access.mode == Mode::local ? std::max(access.bytes, access.type->size) : 0};
}

/// Puts the by-value arguments of a bound task in its row. Those given with `in` must be in host memory. Throws
/// `ArgumentError` for a number that does not fit.
void write_values(const Task& task, const Binding& binding, std::byte* row);

} // namespace ceria::detail
