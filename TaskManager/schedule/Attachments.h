#pragma once

// Binds the arguments that a launch has one of for all its tasks: images, samplers and symbols.

#include "gpu/Command.h"
#include "graph/Task.h"
#include "program/ExtraArguments.h"

#include <vector>

namespace ceria::detail {

/// Whether it is the result of `sampler`.
bool is_sampler(const Access& access);

/// The arguments for which the kernel's language has no parameter. Throws `ArgumentError` for a symbol that the
/// kernel's file lacks, and for one that the kernel needs and the task lacks.
std::vector<ExtraArgument> extra_arguments(const Task& task, const Kernel& kernel);

/// Throws `ArgumentError` unless their sizes and formats suit the kernel and the device. Each is of the sort that its
/// parameter takes.
void check_attachments(const Task& task, const Kernel& kernel, const DeviceLimits& limits);

void describe_samplers(const Task& task, command::Invocation& invocation);
/// `has_gaps` is whether the operand's bytes lie as on the host.
void describe_image(const Access& image, bool has_gaps, Operand& operand);

} // namespace ceria::detail
