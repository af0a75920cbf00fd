#include "schedule/Attachments.h"

#include "support/Counted.h"
#include "support/SymbolNames.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace ceria::detail {

namespace {

ImageSampler sampler_in(const Access& access) {
    ImageSampler given;
    std::memcpy(&given, access.contents(), sizeof given);
    return given;
}

[[noreturn]] void refuse_attachment(const Task& task, std::size_t index, const std::string& objection) {
    throw error_in<ArgumentError>(task, fmt::format("{}, but {}", describe_argument(task, index), objection));
}

std::size_t variable_for(const Task& task, std::size_t index, const Kernel& kernel) {
    const std::vector<KernelVariable>& variables = kernel.signature.variables;
    const std::string_view name = symbol_name(task.accesses[index].attachment().symbol);
    const auto found = std::ranges::find(variables, name, &KernelVariable::name);
    if (found != variables.end()) return found - variables.begin();
    std::vector<std::string_view> names;
    std::ranges::transform(variables, std::back_inserter(names),
                           [](const KernelVariable& variable) -> std::string_view { return variable.name; });
    if (names.empty()) names.emplace_back("none");
    refuse_attachment(task, index,
                      fmt::format("{} has no such variable; it has {}", kernel.origin, fmt::join(names, ", ")));
}

void check_symbol(const Task& task, std::size_t index, const Kernel& kernel) {
    const KernelVariable& variable = kernel.signature.variables[kernel.signature.parameters[index].variable];
    const Access& access = task.accesses[index];
    const auto is_floating = [](Scalar scalar) { return scalar == Scalar::f32 || scalar == Scalar::f64; };
    const bool suits =
        variable.scalar == Scalar::none
            ? access.bytes <= variable.bytes
            : access.bytes == variable.bytes && (access.type->scalar == Scalar::none ||
                                                 is_floating(access.type->scalar) == is_floating(variable.scalar));
    if (suits) return;
    const char* const sort = variable.scalar == Scalar::none ? "variable"
                             : is_floating(variable.scalar)  ? "floating-point number"
                                                             : "whole number";
    refuse_attachment(task, index,
                      fmt::format("in {} that is a {} of {}", kernel.origin, sort, counted(variable.bytes, "byte")));
}

/// Such as `r: u8, f32; rgba: f32`.
std::string formats_in(const ImageLimits& limits) {
    std::string text;
    std::optional<ImageChannels> last;
    for (std::size_t number = 0; number < format_count; ++number) {
        if (!limits.formats[number]) continue;
        const ImageFormat format = format_numbered(number);
        text +=
            last == format.channels ? ", " : fmt::format("{}{}: ", last ? "; " : "", facts_of(format.channels).name);
        text += facts_of(format.scalar).name;
        last = format.channels;
    }
    return last ? text : "none";
}

void check_image_fits(const Task& task, std::size_t index, ImageKind kind, const ImageLimits& limits) {
    const Access& access = task.accesses[index];
    if (!limits.formats[number_of(access.attachment().format)]) {
        refuse_attachment(task, index,
                          fmt::format("the device lacks that format. For {} images it has {}", facts_of(kind).name,
                                      formats_in(limits)));
    }
    if (std::ranges::equal(access.image_size(), limits.largest, std::less_equal())) return;
    refuse_attachment(task, index,
                      fmt::format("the device's largest {} image is {{{}}}", facts_of(kind).name,
                                  fmt::join(std::span(limits.largest).first(facts_of(kind).dimensions), ", ")));
}

void check_image(const Task& task, std::size_t index, const Kernel& kernel, const DeviceLimits& limits) {
    const std::vector<KernelParameter>& parameters = kernel.signature.parameters;
    const KernelParameter& parameter = parameters[index];
    const Attachment given = task.accesses[index].attachment();
    const auto refuse = [&](std::string_view cause) {
        refuse_attachment(task, index,
                          fmt::format("{} declares `{}`, {}", kernel.origin, parameter.declaration, cause));
    };
    if (const std::size_t wanted = facts_of(parameter.image_kind).dimensions; given.image_dimensions != wanted)
        refuse(fmt::format("whose size has {}", counted(wanted, "number")));
    check_image_fits(task, index, parameter.image_kind, limits.images[static_cast<std::size_t>(parameter.image_kind)]);

    const bool gives_floats = facts_of(given.format.scalar).is_read_as_float;
    if (parameter.type.scalar != Scalar::none && gives_floats != (parameter.type.scalar == Scalar::f32))
        refuse(gives_floats ? "and reads integers from it"
                            : "and reads floats: give it a unorm, snorm or float format");
    if (kernel.api != Api::cuda || parameter.is_surface || gives_floats) return;
    const std::optional<std::size_t> sampler = sampler_for(parameters, index);
    if (sampler && sampler_in(task.accesses[*sampler]).filter() == ImageFilter::linear)
        refuse("and its sampler is linear, which needs a unorm, snorm or float format");
}

/// One that no texture takes would be ignored in silence.
void check_cuda_sampler(const Task& task, std::size_t index, const Kernel& kernel) {
    const std::vector<KernelParameter>& parameters = kernel.signature.parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const bool is_texture = parameters[i].space == AddressSpace::image && !parameters[i].is_surface;
        if (is_texture && sampler_for(parameters, i) == index) return;
    }
    refuse_attachment(task, index, "it is for no texture: each of those takes the next sampler, or else the last");
}

} // namespace

bool is_sampler(const Access& access) {
    // The program and the library may each have their own copy of the type.
    return access.mode == Mode::value && access.type->name == type_of<ImageSampler>.name;
}

std::vector<ExtraArgument> extra_arguments(const Task& task, const Kernel& kernel) {
    std::vector<ExtraArgument> extras;
    if (kernel.api != Api::cuda || kernel.native != nullptr) return extras;
    const std::vector<KernelVariable>& variables = kernel.signature.variables;
    std::vector<bool> is_given(variables.size());
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        const Access& access = task.accesses[i];
        if (access.mode == Mode::local) extras.push_back({i, AddressSpace::local});
        if (is_sampler(access)) extras.push_back({i, AddressSpace::sampler});
        if (!access.is_symbol()) continue;
        extras.push_back({i, AddressSpace::symbol, variable_for(task, i, kernel)});
        if (is_given[extras.back().variable]) refuse_attachment(task, i, "so is an earlier one");
        is_given[extras.back().variable] = true;
    }
    for (std::size_t i = 0; i < variables.size(); ++i) {
        if (!variables[i].is_needed || is_given[i]) continue;
        throw error_in<ArgumentError>(
            task, fmt::format("`{}` of {} reads `{}`, which has no value: add the argument symbol(\"{}\", in(range)), "
                              "or give it an initialiser",
                              kernel.signature.name, kernel.origin, variables[i].declaration(), variables[i].name));
    }
    return extras;
}

void check_attachments(const Task& task, const Kernel& kernel, const DeviceLimits& limits) {
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        const AddressSpace space = kernel.signature.parameters[i].space;
        if (space == AddressSpace::image) check_image(task, i, kernel, limits);
        if (space == AddressSpace::symbol) check_symbol(task, i, kernel);
        if (space == AddressSpace::sampler && kernel.api == Api::cuda) check_cuda_sampler(task, i, kernel);
    }
}

void describe_samplers(const Task& task, command::Invocation& invocation) {
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
        if (invocation.kernel->signature.parameters[i].space == AddressSpace::sampler)
            invocation.operands[i].sampler = sampler_in(task.accesses[i]);
    }
}

void describe_image(const Access& image, bool has_gaps, Operand& operand) {
    const Grid& grid = image.particulars->grid;
    operand.format = grid.attachment.format;
    operand.rows = grid.rows;
    operand.planes = static_cast<std::uint32_t>(grid.planes);
    operand.width = grid.cols * image.type->size;
    operand.pitch = has_gaps ? grid.ld * image.type->size : operand.width;
    operand.plane_pitch = has_gaps && image.is_box() ? grid.plane_ld * image.type->size : grid.rows * operand.pitch;
}

} // namespace ceria::detail
