#pragma once

// Local memory, samplers and symbols are arguments of a task, but no parameters of a CUDA kernel.

#include "program/Signature.h"

#include <compare>
#include <cstddef>
#include <optional>
#include <span>

namespace ceria::detail {

struct ExtraArgument {
    std::size_t index; ///< Among the task's arguments.
    AddressSpace space;
    std::size_t variable = 0; ///< Of a symbol, among the kernel's.

    friend auto operator<=>(const ExtraArgument&, const ExtraArgument&) = default; // NOLINT(modernize-use-nullptr)
};

/// The signature with a parameter for each of those, which are in the order of their indices.
Signature with_parameters_for(Signature kernel, std::span<const ExtraArgument> extras);

/// The sampler by which a CUDA kernel reads the texture at that index: the next one, or else the last.
std::optional<std::size_t> sampler_for(std::span<const KernelParameter> parameters, std::size_t texture);

/// Notes that a kernel takes images, samplers or symbols. Its launches then keep to the run queue, where those are set
/// up, and do not merge. `could_merge` is whether its device merges others.
void note_attachments(Signature& kernel, bool could_merge);

} // namespace ceria::detail
