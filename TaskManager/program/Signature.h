#pragma once

#include "program/ImageKind.h"
#include "program/MergePart.h"

#include <ceria/detail/Type.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ceria::detail {

enum class AddressSpace : std::uint8_t {
    value,
    global,
    constant,
    local,
    image,
    sampler,
    symbol,     ///< It stands for a variable of a CUDA kernel's module.
    unsupported ///< Such as a pipe or a queue.
};

struct KernelParameter {
    std::string name;
    std::string type_name;   ///< Of the value or the pointee, as the kernel spells it: `real`, `struct Body`.
    std::string declaration; ///< For messages: `global const float* x`.
    AddressSpace space = AddressSpace::value;
    bool is_const = false;
    bool is_volatile = false;
    bool is_restrict = false;
    /// The value or the pointee, with typedefs resolved. Its `name` is empty. A three-wide vector has four's size.
    /// A CUDA texture has the scalar `f32` or `u32`, as the kernel reads floats or integers from it.
    Type type;
    /// What a pointer's target must be aligned to: its type's alignment, or more if the source casts pointers.
    std::uint32_t data_alignment = 1;
    /// Its place in a row. A row holds one task's values, and a `ulong` byte offset for each parameter that
    /// `takes_range`. A `local` pointer and a sampler have no place.
    std::uint32_t row_offset = 0;
    ImageKind image_kind = ImageKind::plane;
    bool is_surface = false;    ///< Of a CUDA image, which is otherwise a texture.
    std::uint32_t variable = 0; ///< Of a symbol, among the kernel's `variables`.

    [[nodiscard]] bool is_buffer() const { return space == AddressSpace::global || space == AddressSpace::constant; }
    /// Whether a launch has one argument here for all its tasks, which the back end sets up beforehand.
    [[nodiscard]] bool is_attached() const { return space >= AddressSpace::image && space <= AddressSpace::symbol; }
    [[nodiscard]] bool takes_range() const { return is_buffer() || (is_attached() && space != AddressSpace::sampler); }
};

/// A `__constant__` or `__device__` variable of a CUDA kernel's module.
struct KernelVariable {
    static constexpr std::uint32_t no_place = UINT32_MAX;

    std::string name;   ///< As the global scope spells it.
    std::string symbol; ///< Its name in the binary.
    std::uint64_t bytes = 0;
    Scalar scalar = Scalar::none; ///< Only of a single number. It is `i64` for any integer.
    bool is_constant = false;
    bool is_unset = false;               ///< It has no initialiser, and no kernel of the module writes it.
    bool is_needed = false;              ///< It is unset, and this kernel reads it.
    std::uint32_t row_offset = no_place; ///< For its symbol, in the rows that the fused forms know.

    [[nodiscard]] std::string declaration() const { return (is_constant ? "__constant__ " : "__device__ ") + name; }
};

/// Stands for a `local` argument of a CUDA kernel, which has no parameter for it.
inline KernelParameter dynamic_shared_memory() {
    KernelParameter parameter;
    parameter.space = AddressSpace::local;
    parameter.declaration = "local<T>(n) for its dynamic shared memory";
    return parameter;
}

/// What a build tells about one kernel on one device.
struct Signature {
    std::string name;
    std::string symbol; ///< Its name in a CUDA binary.
    std::vector<KernelParameter> parameters;
    std::vector<KernelVariable> variables;
    bool has_attachments = false;    ///< Some parameter `is_attached`, or will be once it has its symbols.
    std::uint32_t row_size = 0;      ///< A multiple of `row_alignment`, so that rows form an array.
    std::uint32_t row_alignment = 8; ///< At least 8, at most 128.

    /// Whether the kernel has a rewritten form, which takes offsets and can run many tasks in one launch.
    ///
    /// That form takes the original's parameters, where each buffer is the base that its offset counts from, then one
    /// `ulong` offset for each buffer, then the table's buffer and the `ulong` offset of the first row in it. A null
    /// base makes the offset an address.
    ///
    /// The global offset in the third dimension says what kind of launch it is:
    /// - 0, or 2 more than the task's own offset there: one task runs from those parameters, and reads no table.
    /// - 1 or 2: it is **layered**. Its tasks have one ND-range, with that many dimensions, and the third has one
    ///   work-group of size 1 for each. Each task takes its values and offsets from its own row.
    ///
    /// On CUDA it is a second entry that serves layered launches only: see `cuda/FusedEntry.h`.
    bool is_rewritten = false;
    /// Nothing in the kernel could tell how its work items are grouped, so a flat launch may regroup them and add spare
    /// ones.
    bool ignores_groups = false;
    std::string why_not_fused; ///< The cause, for the user, if it is not rewritten.
    /// The cause and the cure, for the user, if the kernel needs something that no task can give it.
    std::string why_not_run;

    std::array<std::size_t, 3> required_local{}; ///< From `reqd_work_group_size`, else zeros.
    std::size_t max_group_size = 0;              ///< Of the original form, as the driver reports it.
    std::size_t max_rewritten_group_size = 0;
    /// Not 0 if it also has a flat form. That takes the same parameters, and runs tasks of any ND-ranges from the table
    /// that `gpu/FlatTable.h` describes. It is a build of its own, since PoCL vectorises neither kind of launch if one
    /// build has both.
    std::size_t max_flat_group_size = 0;
    /// Not 0 if its rewritten build also has a strand entry. That takes the same parameters and then a `uint` count,
    /// and runs so many rows of the table one after the other, in one work-group.
    std::size_t max_strand_group_size = 0;
    std::size_t local_bytes = 0; ///< Local memory that the kernel declares itself.
    /// It may wait for other work-groups of its task, and then hangs unless they all get room on the device.
    bool may_await_groups = false;
    bool shares_variables =
        false; ///< It may use writable ones of its source, which no argument orders, or attachments.
    /// On CUDA: it has an early form, and its fused forms too wait on the card for the launch before them.
    bool may_start_early = false;

    MergePart part;             ///< Only a kernel that `is_rewritten` has one, and only on NVIDIA's cards.
    std::string why_not_merged; ///< The cause, for the user, if such a kernel has none.

    [[nodiscard]] bool has_flat_form() const { return max_flat_group_size != 0; }
};

} // namespace ceria::detail
