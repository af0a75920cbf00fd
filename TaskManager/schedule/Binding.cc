#include "schedule/Binding.h"

#include "gpu/FlatTable.h"
#include "graph/Overlaps.h"
#include "schedule/Anchors.h"
#include "schedule/ArgumentChecks.h"
#include "schedule/Attachments.h"
#include "schedule/WorkGroups.h"
#include "support/Types.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <utility>

namespace ceria::detail {

namespace {

bool has_attachments(const Task& task) {
    return task.has_extras && task.extras->has_attachments;
}

void sort_arguments(const Task& task, Binding& binding) {
    for (std::uint32_t i = 0; i < task.accesses.size(); ++i) {
        const KernelParameter& parameter = binding.kernel->signature.parameters[i];
        const Access& access = task.accesses[i];
        if (parameter.takes_range()) {
            const std::uint32_t carrier = access.twin == Access::no_twin ? i : access.twin;
            const auto shares = [&](const Binding::Range& earlier) { return earlier.carrier == carrier; };
            const auto twin = std::ranges::find_if(binding.ranges, shares);
            const bool owns_copy = access.bytes != 0 && twin == binding.ranges.end();
            const std::uint32_t copy = owns_copy ? binding.copies++ : access.bytes != 0 ? twin->copy : 0;
            binding.ranges.push_back({i, carrier, parameter.row_offset, parameter.data_alignment, 1, copy, owns_copy});
        } else if (parameter.space == AddressSpace::value) {
            const std::size_t verbatim = is_copied_verbatim(*access.type, parameter.type) ? parameter.type.size : 0;
            binding.values.push_back({i, parameter.row_offset, static_cast<std::uint32_t>(verbatim)});
            binding.reads_values = binding.reads_values || access.is_range();
        }
    }
    // Twins are one range to the kernel, so they share what any of them needs.
    for (Binding::Range& range : binding.ranges) {
        for (const Binding::Range& other : binding.ranges) {
            if (other.carrier == range.carrier) range.alignment = std::max(range.alignment, other.alignment);
        }
    }
}

void align_ranges(Binding& binding, const DeviceLimits& limits) {
    const bool takes_buffers = binding.is_trial || binding.form == Form::original;
    binding.alignment = std::max<std::uint32_t>(widest_alignment, takes_buffers ? limits.buffer_alignment : 1);
    for (Binding::Range& range : binding.ranges)
        range.least_alignment = takes_buffers ? binding.alignment : range.alignment;
}

/// The fields of an access from `twin` to `kind`, as one word.
std::uint64_t traits_of(const Access& access) {
    static_assert(offsetof(Access, kind) + sizeof access.kind - offsetof(Access, twin) == sizeof(std::uint64_t));
    std::uint64_t traits = 0;
    std::memcpy(&traits, reinterpret_cast<const std::byte*>(&access) + offsetof(Access, twin), sizeof traits);
    return traits;
}

[[gnu::noinline]] void measure_ranges(const Task& task, const Binding& binding, const DeviceLimits& limits,
                                      std::uint64_t budget) {
    const std::vector<KernelParameter>& parameters = binding.kernel->signature.parameters;
    for (const Binding::Range& range : binding.ranges) {
        const std::size_t i = range.argument;
        const Access& access = task.accesses[i];
        const bool is_original = binding.form == Form::original;
        if (is_original && parameters[i].space == AddressSpace::constant && access.extent() > limits.max_constant) {
            refuse_arguments(task, fmt::format("{}, but {} and the device has {} bytes of constant memory",
                                               describe_argument(task, i), declared(*binding.kernel, parameters[i]),
                                               limits.max_constant));
        }
        const Access& carrier = task.accesses[range.carrier];
        const std::size_t bytes = carrier.is_aliased() ? hull_of_aliases(task, range.carrier).width
                                  : carrier.needs_stand_in() && !limits.works_in_place ? carrier.region().hull().width
                                                                                       : access.extent();
        if (bytes > limits.max_allocation && (is_original || !limits.works_in_place || carrier.may_have_stand_in())) {
            throw error_in<OutOfMemory>(task,
                                        fmt::format("argument {} has {} bytes, but the device allocates at most {}",
                                                    i + 1, bytes, limits.max_allocation));
        }
    }
    if (const std::uint64_t bytes = device_bytes_of(task, binding); bytes > budget && !limits.works_in_place)
        throw over_budget_error(task, bytes, budget);
}

std::uint64_t safe_extent_of(const Binding& binding, const DeviceLimits& limits, std::uint64_t budget) {
    // A range with a stand-in takes two copies.
    const std::uint64_t padding = 2 * std::uint64_t{binding.copies} * binding.alignment;
    const std::uint64_t safe = std::min(limits.max_allocation, budget - std::min(budget, padding));
    return binding.form == Form::original ? std::min(safe, limits.max_constant) : safe;
}

[[gnu::noinline]] void check_offset(const Task& task, const Binding& binding, const DeviceLimits& limits) {
    if (binding.kernel->native != nullptr) return;
    if (binding.kernel->api == Api::cuda)
        refuse_arguments(task, "its ND-range has an offset, which a CUDA kernel cannot see: pass it as a value");
    if (limits.assumes_near_offsets && shape_of(task, binding).is_far_out() && !binding.may_be_flat()) {
        refuse_arguments(
            task, "this driver gives wrong ids to a small range with so large an offset, and the task cannot run in "
                  "a flat launch, which avoids that: pass the offset as a value");
    }
}

/// Ranges can alias only as offsets from one base. OpenCL leaves writes to overlapping buffers undefined.
[[gnu::noinline]] void check_aliases(const Task& task, const Binding& binding, const DeviceLimits& limits) {
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        // A by-value parameter is read beforehand, so only another pointer counts.
        const auto is_its_alias = [&](const Binding::Range& other) {
            const Access& alias = task.accesses[other.carrier];
            return &alias != &access && alias.is_aliased() && alias.particulars->leader == access.particulars->leader;
        };
        if (!access.is_aliased() || std::ranges::none_of(binding.ranges, is_its_alias)) continue;
        const auto refuse_since = [&](std::string_view cause) {
            refuse_arguments(
                task, fmt::format("argument {} shares written bytes with another, but {}: name the input as a plain "
                                  "tile, which is copied",
                                  range.argument + 1, cause));
        };
        if (binding.kernel->native != nullptr) refuse_since("a native function gets separate ranges");
        if (binding.form == Form::original) refuse_since("the kernel runs as written, on separate buffers");
        if (limits.works_in_place && task.has_timeout()) refuse_since("with a timeout this device works on copies");
        const std::uintptr_t base = limits.works_in_place ? 0 : task.accesses[access.particulars->leader].begin();
        if ((access.begin() - base) % range.alignment != 0)
            refuse_since(fmt::format("in their common memory it lacks the kernel's alignment of {}", range.alignment));
    }
}

} // namespace

Binder::Binder(Kernel& kernel, const DeviceLimits& limits, std::uint64_t budget)
    : kernel_(kernel), limits_(limits), budget_(budget), known_original_(kernel.signature.max_group_size),
      known_rewritten_(kernel.signature.max_rewritten_group_size),
      refused_rewritten_(kernel.signature.is_rewritten ? SIZE_MAX : 0) {}

void Binder::learn(std::size_t group_size, Form form) {
    for (const std::unique_ptr<Known>& known : known_) {
        if (known) known->binding.kernel = nullptr;
    }
    if (form == Form::rewritten) {
        known_rewritten_ = std::max(known_rewritten_, group_size);
    } else {
        known_original_ = std::max(known_original_, group_size);
        if (group_size > known_rewritten_) refused_rewritten_ = std::min(refused_rewritten_, group_size);
    }
}

// These two take one branch for all, since tasks are nearly always alike.
inline bool Binder::Known::has_range_of(const Task& task) const {
    std::size_t difference = (task.global.dimensions ^ global.dimensions) | (task.local.dimensions ^ local.dimensions);
    for (std::size_t d = 0; d < global.sizes.size(); ++d)
        difference |= (task.global.sizes[d] ^ global.sizes[d]) | (task.local.sizes[d] ^ local.sizes[d]);
    return difference == 0;
}

inline bool Binder::Known::has_arguments_of(const Task& task) const {
    if (binding.kernel == nullptr || task.accesses.size() != arguments.size()) return false;
    std::uint64_t difference = 0;
    const Access* access = task.accesses.data();
    for (const Outline& known : arguments) {
        difference |= (address_of(access->type) ^ address_of(known.type)) | (traits_of(*access) ^ known.traits) |
                      ((access->bytes ^ known.bytes) & known.bytes_that_count);
        ++access;
    }
    return difference == 0;
}

bool Binder::Known::has_attachments_of(const Task& task) const {
    if (attachments.empty()) return !has_attachments(task);
    return std::ranges::equal(task.accesses, attachments, [](const Access& access, const Attachment& known) {
        return access.attachment().symbol == known.symbol && access.is_image() == (known.image_dimensions != 0);
    });
}

const Binding& Binder::bind(const Task& task) {
    const Binding& binding = recall(task);
    if (task.extent > binding.safe_extent && !task.is_empty) measure_ranges(task, binding, limits_, budget_);
    return task.has_extras ? bind_with_extras(task) : binding;
}

/// It goes on from what `recall` has found.
const Binding& Binder::bind_with_extras(const Task& task) {
    const Binding& binding = last_->binding;
    if (!last_->has_attachments_of(task)) {
        bind_arguments(task, *last_);
        bind_range(task, *last_);
        if (!task.is_empty) measure_ranges(task, binding, limits_, budget_);
    }
    if (binding.kernel->signature.has_attachments) check_attachments(task, *binding.kernel, limits_);
    if (task.has_settings && task.offset() != RangeOffset{}) check_offset(task, binding, limits_);
    if (task.has_overlaps()) check_aliases(task, binding, limits_);
    if (binding.kernel->native != nullptr && std::ranges::any_of(task.accesses, &Access::is_box))
        check_arguments(task, *binding.kernel);
    return binding;
}

inline const Binding& Binder::recall(const Task& task) {
    // Programs go round the same shapes, so the one that followed the last shape before is likely to come again.
    Known* const expected = last_ != nullptr && last_->is_next_steady ? last_->next : nullptr;
    if (expected != nullptr && expected->suits(task)) return (last_ = expected)->binding;
    Known& found = look_up(task);
    if (last_ != nullptr) last_->is_next_steady = std::exchange(last_->next, &found) == &found;
    return (last_ = &found)->binding;
}

[[gnu::noinline]] Binder::Known& Binder::look_up(const Task& task) {
    std::uint64_t hash = task.global.sizes[0] + 31 * (task.global.sizes[1] + 31 * task.local.sizes[0]);
    for (const Access& access : task.accesses)
        hash = 31 * hash + (access.is_ordered() ? traits_of(access) >> 32U : access.bytes);
    // Two places for each hash keep a pair of shapes that collide from pushing each other out.
    const std::size_t place = (hash * 0x9E3779B97F4A7C15 >> 32U) % known_.size() & ~std::size_t{1};
    std::unique_ptr<Known>& first = known_[place];
    std::unique_ptr<Known>& second = known_[place + 1];
    if (first && first->suits(task)) return *first;
    first.swap(second);
    if (!first) first = std::make_unique<Known>();
    const bool has_arguments = first->has_arguments_of(task);
    if (!has_arguments) bind_arguments(task, *first);
    if (!has_arguments || !first->has_range_of(task)) bind_range(task, *first);
    return *first;
}

void Binder::bind_arguments(const Task& task, Known& known) {
    check_kernel(task, kernel_);
    const std::vector<ExtraArgument> extras = extra_arguments(task, kernel_);
    Kernel& kernel = extras.empty() ? kernel_ : kernel_.with_extras(extras);
    check_arguments(task, kernel);
    known.binding = {.kernel = &kernel, .version = known.binding.version};
    sort_arguments(task, known.binding);
    known.attachments.clear();
    if (has_attachments(task))
        std::ranges::transform(task.accesses, std::back_inserter(known.attachments), &Access::attachment);
    known.arguments.clear();
    for (const Access& access : task.accesses) {
        const KernelParameter& parameter = kernel.signature.parameters[known.arguments.size()];
        const bool takes_any_size =
            (access.is_ordered() || access.twin != Access::no_twin) && parameter.takes_range() &&
            (parameter.is_attached() || parameter.type.size == 0 || access.type->size % parameter.type.size == 0);
        known.arguments.push_back({access.type, traits_of(access), access.bytes, takes_any_size ? 0 : SIZE_MAX});
    }
}

void Binder::bind_range(const Task& task, Known& known) {
    Binding& binding = known.binding;
    // It is void until this has succeeded.
    Kernel& kernel = *std::exchange(binding.kernel, nullptr);
    const Signature& signature = kernel.signature;
    ++binding.version;
    if (kernel.native == nullptr) {
        binding.shape = choose_shape(task, signature, limits_);
        const bool may_regroup = task.local.dimensions == 0 && signature.required_local[0] == 0;
        binding.flat = flat_share_of(signature, binding.shape, may_regroup, limits_);
    }
    const std::size_t group_size = binding.shape.group_size();
    binding.form = group_size < refused_rewritten_ ? Form::rewritten : Form::original;
    binding.is_always_trial = check_local_memory(task, signature, limits_) || has_unsure_grid(binding.shape);
    binding.is_trial =
        binding.is_always_trial || group_size > (binding.form == Form::rewritten ? known_rewritten_ : known_original_);
    const float least_waves = binding.form == Form::original || binding.is_trial ? waves_of_a_launch : 0;
    binding.load = {&time_, std::max(waves_in(binding.shape, limits_), least_waves)};
    align_ranges(binding, limits_);
    binding.safe_extent = safe_extent_of(binding, limits_, budget_);
    known.global = task.global;
    known.local = task.local;
    binding.kernel = &kernel;
}

std::uint64_t device_bytes_of(const Task& task, const Binding& binding) {
    std::uint64_t bytes = 0;
    for (const Binding::Range& range : binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        if (!range.owns_copy || (is_anchored(access) && !access.needs_stand_in())) continue;
        bytes += round_up(access.extent(), binding.alignment) +
                 round_up(access.device_bytes() - access.extent(), binding.alignment);
    }
    return bytes;
}

void describe_invocation(const Task& task, const Binding& binding, command::Invocation& invocation) {
    invocation.kernel = binding.kernel;
    invocation.shape = shape_of(task, binding);
    invocation.first_task = &task;
    invocation.operands.resize(task.accesses.size());
    if (binding.kernel->signature.has_attachments) describe_samplers(task, invocation);
    for (std::size_t i = 0; task.has_locals && i < task.accesses.size(); ++i) {
        const Access& access = task.accesses[i];
        // OpenCL refuses local memory of size zero.
        if (access.mode == Mode::local) invocation.operands[i].bytes = std::max(access.bytes, access.type->size);
    }
}

void describe_launch(const Task& task, const Binding& binding, command::Launch& launch) {
    describe_invocation(task, binding, launch);
    launch.flat = binding.flat;
    launch.form = binding.form;
    launch.is_trial = binding.is_trial;
    launch.has_aliases = task.has_overlaps() && std::ranges::any_of(task.accesses, &Access::is_aliased);
}

void describe_rows(const Task& task, const Kernel& kernel, const Binding::Range& range, Operand& operand) {
    const Access& carrier = task.accesses[range.carrier];
    operand.bytes = carrier.extent();
    operand.is_pitched = carrier.is_pitched();
    const Access& access = task.accesses[range.argument];
    const KernelParameter& parameter = kernel.signature.parameters[range.argument];
    const bool has_gaps = operand.is_pitched || (carrier.has_gaps() && lacks_stand_in(carrier, operand.address));
    if (parameter.is_attached()) operand.reads = access.mode != Mode::overwrite;
    if (parameter.space == AddressSpace::image) {
        describe_image(access, has_gaps, operand);
    } else if (has_gaps) {
        const Region& region = carrier.particulars->region;
        operand.rows = region.rows / region.planes;
        operand.width = region.width;
        operand.pitch = region.pitch;
        operand.planes = static_cast<std::uint32_t>(region.planes);
        operand.plane_pitch = region.plane_pitch;
    } else if (access.is_tile() && kernel.native != nullptr) {
        operand.rows = access.particulars->grid.rows;
        operand.width = operand.pitch = access.particulars->grid.cols * access.type->size;
    }
}

void convert_value(const Task& task, const Kernel& kernel, std::uint32_t argument, std::byte* to) {
    const KernelParameter& parameter = kernel.signature.parameters[argument];
    const Access& access = task.accesses[argument];
    if (copy_value(*access.type, access.contents(), parameter.type, to)) return;
    refuse_arguments(task, fmt::format("argument {} is {}, which does not fit where {}", argument + 1,
                                       number_text(*access.type, access.contents()), declared(kernel, parameter)));
}

} // namespace ceria::detail
