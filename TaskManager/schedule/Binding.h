#pragma once

#include "gpu/Command.h"
#include "gpu/Device.h"
#include "graph/Task.h"
#include "schedule/Load.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace ceria::detail {

/// How one task runs on one device.
struct Binding {
    /// An argument that feeds a `global` or `constant` pointer, an image or a symbol.
    struct Range {
        std::uint32_t argument;
        std::uint32_t carrier; ///< The argument that stands for it: itself, or its twin.
        std::uint32_t row_offset;
        std::uint32_t alignment;       ///< What the kernel needs of the address, through this pointer or a twin.
        std::uint32_t least_alignment; ///< What the launch needs of a copy that is on the device already.
        std::uint32_t copy;            ///< Which of the task's copies has it, unless it is empty.
        bool owns_copy;                ///< It is not empty, and no earlier pointer has its carrier.
    };

    /// An argument that feeds a by-value parameter.
    struct Value {
        std::uint32_t argument;
        std::uint32_t row_offset;
        std::uint32_t verbatim_bytes; ///< 0 if it must be converted.
    };

    Kernel* kernel = nullptr;
    /// Tasks that get the Binding at one address and version differ only in their values, ranges and offsets.
    std::uint64_t version = 0;
    std::vector<Range> ranges = {};
    std::uint32_t copies = 0; ///< How many of those own one.
    std::vector<Value> values = {};
    LaunchShape shape = {}; ///< Without the offset, which is the task's own.
    FlatShare flat = {};
    Load load = {};
    Form form = Form::original;
    bool is_trial = false;
    bool is_always_trial = false;               ///< No launch of it could make the next one sure.
    bool reads_values = false;                  ///< Some by-value parameter is fed from the program's memory.
    std::uint32_t alignment = widest_alignment; ///< Of its ranges in device memory.
    /// A task whose `extent` is no more than this is within all of the device's limits.
    std::uint64_t safe_extent = 0;

    [[nodiscard]] bool may_be_flat() const { return flat.groups != 0 && form == Form::rewritten && !is_trial; }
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
    [[nodiscard]] const DeviceLimits& limits() const { return limits_; }

    /// Notes that a trial ran in this form.
    void learn(std::size_t group_size, Form form);

private:
    /// All that a binding depends on in one argument.
    struct Outline {
        const Type* type;
        std::uint64_t traits;
        std::size_t bytes;
        std::size_t bytes_that_count; ///< A mask. Most ranges suit their parameter whatever their size.
    };

    /// A binding, and the tasks that it is good for. It is void while its kernel is null.
    struct Known {
        Binding binding;
        Extent global;
        Extent local;
        std::vector<Outline> arguments;
        std::vector<Attachment> attachments; ///< One for each argument, or none if they are all empty.
        Known* next = nullptr;               ///< That of the task which came after its latest.
        bool is_next_steady = false;         ///< It did so the time before too.

        [[nodiscard]] bool has_range_of(const Task& task) const;
        [[nodiscard]] bool has_arguments_of(const Task& task) const;
        /// Only a task with extras can differ in these, so `suits` leaves them out.
        [[nodiscard]] bool has_attachments_of(const Task& task) const;
        [[nodiscard]] bool suits(const Task& task) const { return has_range_of(task) && has_arguments_of(task); }
    };

    const Binding& bind_with_extras(const Task& task);
    const Binding& recall(const Task& task);
    Known& look_up(const Task& task);
    void bind_arguments(const Task& task, Known& known);
    void bind_range(const Task& task, Known& known);

    Kernel& kernel_;
    DeviceLimits limits_;
    std::uint64_t budget_;
    KernelTime time_;
    std::size_t known_original_; ///< The largest work-group known to work in each form.
    std::size_t known_rewritten_;
    std::size_t refused_rewritten_; ///< The smallest that the rewritten form cannot run.

    /// Checking a task costs more than running it, and a program has few shapes of task. So these remember the latest,
    /// by a hash of their ND-ranges.
    std::array<std::unique_ptr<Known>, 64> known_;
    Known* last_ = nullptr;
};

/// Enough device memory for all the ranges of a bound task.
std::uint64_t device_bytes_of(const Task& task, const Binding& binding);

/// Whether that is surely no more than a quarter of those bytes, which takes less time to tell.
inline bool is_small_beside(std::uint64_t bytes, const Task& task, const Binding& binding) {
    return task.extent + 2 * std::uint64_t{binding.copies} * binding.alignment <= bytes / 4;
}

inline LaunchShape shape_of(const Task& task, const Binding& binding) {
    LaunchShape shape = binding.shape;
    shape.offset = task.offset();
    return shape;
}

// These fill in an empty call or launch for a bound task, but for its rows and the places of its ranges.
void describe_invocation(const Task& task, const Binding& binding, command::Invocation& invocation);
void describe_launch(const Task& task, const Binding& binding, command::Launch& launch);

/// Whether a range is at its own place in host memory, which the kernel is not to see.
inline bool lacks_stand_in(const Access& carrier, DeviceAddress address) {
    return carrier.may_have_stand_in() && address == DeviceAddress(0, carrier.begin());
}

/// Adds the layout of a tile, a box or an image to an operand that has its address.
void describe_rows(const Task& task, const Kernel& kernel, const Binding::Range& range, Operand& operand);

/// Fills in an empty operand for a range at that address.
inline void describe_operand(const Task& task, const Kernel& kernel, const Binding::Range& range, DeviceAddress address,
                             Operand& operand) {
    const Access& carrier = task.accesses[range.carrier];
    operand.address = address;
    operand.bytes = operand.width = operand.pitch = carrier.bytes;
    operand.writes = carrier.writes;
    if (task.has_extras) describe_rows(task, kernel, range, operand);
}

/// Throws `ArgumentError` for a number that does not fit.
void convert_value(const Task& task, const Kernel& kernel, std::uint32_t argument, std::byte* to);

/// Puts a by-value argument of a bound task in its row. One given with `in` must be in host memory. Throws as
/// `convert_value` does.
inline void write_value(const Task& task, const Kernel& kernel, const Binding::Value& value, std::byte* row) {
    if (value.verbatim_bytes == 0) {
        convert_value(task, kernel, value.argument, row + value.row_offset);
    } else {
        copy_small(row + value.row_offset, task.accesses[value.argument].contents(), value.verbatim_bytes);
    }
}

inline void write_values(const Task& task, const Binding& binding, std::byte* row) {
    for (const Binding::Value& value : binding.values) write_value(task, *binding.kernel, value, row);
}

} // namespace ceria::detail
