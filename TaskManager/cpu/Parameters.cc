#include "cpu/Parameters.h"

#include "check/Inspection.h"
#include "support/Counted.h"
#include "support/Types.h"

#include <ceria/Error.h>
#include <ceria/SchedTask.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace ceria::detail {

namespace {

std::size_t argument_for(const Task& task, std::size_t parameter) {
    if (!task.has_locals || !task.omits_locals) return parameter;
    for (std::size_t argument = 0;; ++argument) {
        if (task.accesses[argument].mode != Mode::local && parameter-- == 0) return argument;
    }
}

bool is_aligned_for(const Access& access, const Type& type) {
    return access.is_temporary() || (address_of(access.contents()) & (type.alignment - 1)) == 0;
}

bool suits(const Access& access, const Parameter& parameter) {
    const Type& wanted = *parameter.type;
    if (parameter.writes && !access.is_output() && !access.is_temporary()) return false;
    if (access.is_tile() && (parameter.dimensions < (access.is_box() ? 3 : 2) || access.type->size % wanted.size != 0))
        return false;
    if (parameter.extent != std::dynamic_extent && access.bytes != parameter.extent * wanted.size) return false;
    if (!parameter.is_span && !parameter.writes) {
        return !access.is_temporary() && feeds_value(*access.type, access.bytes, wanted) &&
               (wanted.is_number || is_aligned_for(access, wanted));
    }
    return access.mode != Mode::value && (parameter.is_span || access.bytes == wanted.size) &&
           (access.type == &wanted ||
            (holds_elements(*access.type, access.bytes, wanted) && is_aligned_for(access, wanted)));
}

[[noreturn]] void refuse(const Task& task, std::size_t argument, const Parameter& parameter) {
    const Type& type = *parameter.type;
    const std::string extent = parameter.extent == std::dynamic_extent ? "" : fmt::format(", {}", parameter.extent);
    const char* const view = std::array{"std::span", "Tile", "Box"}.at(parameter.dimensions - 1);
    const std::string taken = parameter.is_span
                                  ? fmt::format("{}<{}{}{}>", view, parameter.writes ? "" : "const ", type.name, extent)
                                  : fmt::format("{}{}", type.name, parameter.writes ? "&" : "");
    const Access& access = task.accesses[argument];
    std::string hint = parameter.writes && access.mode == Mode::in ? ", which could write an input" : "";
    if (!parameter.is_span && !type.is_plain && access.mode != Mode::value && !access.is_tile() &&
        access.type->name != type.name) {
        hint += fmt::format(": a range arrives as `std::span<{}{}>`", access.mode == Mode::in ? "const " : "",
                            access.type->name);
    }
    const std::string size = type.scalar == Scalar::none ? fmt::format(" (size {})", type.size) : "";
    throw error_in<ArgumentError>(task, fmt::format("{}, but the CPU function takes `{}`{}{}",
                                                    describe_argument(task, argument), taken, size, hint));
}

void convert(const Task& task, std::size_t argument, const Type& type, void* number, const std::byte* from) {
    const Access& access = task.accesses[argument];
    if (copy_value(*access.type, from, type, number)) return;
    throw error_in<ArgumentError>(task, fmt::format("argument {} is {}, which does not fit the CPU function's `{}`",
                                                    argument + 1, number_text(*access.type, from), type.name));
}

/// The argument that is number `index` among those that `counts`.
template <class Counts>
std::size_t find_argument(const Task& task, const char* kind, std::size_t index, Counts counts) {
    std::size_t found = 0;
    for (std::size_t argument = 0; argument < task.accesses.size(); ++argument) {
        if (counts(argument) && found++ == index) return argument;
    }
    throw error_in<ArgumentError>(task, fmt::format("its function asks for {} {}, but it has {}", kind, index, found));
}

std::span<std::byte> shadow_of(const Task& task, std::size_t argument) {
    return task.inspection() == nullptr ? std::span<std::byte>() : task.inspection()->guarded_shadow(argument);
}

/// The argument that stands for this one: itself, or its twin.
std::size_t carrier_of(const Task& task, std::size_t argument) {
    const std::uint32_t twin = task.accesses[argument].twin;
    return twin == Access::no_twin ? argument : twin;
}

bool is_copied(const Task& task, std::size_t argument) {
    return task.has_overlaps() && task.accesses[carrier_of(task, argument)].is_copied();
}

std::span<std::byte> bytes_of(const Task& task, std::size_t argument, std::uint32_t block) {
    const Access& access = task.accesses[argument];
    if (access.mode == Mode::scratch) return {task.scratch_at(argument), access.bytes};
    if (is_copied(task, argument)) return {task.scratch_at(carrier_of(task, argument)), access.bytes};
    if (const std::span<std::byte> shadow = shadow_of(task, argument); !shadow.empty())
        return shadow.subspan(Inspection::guard_bytes, access.bytes);
    return {access.mode == Mode::reduce ? access.particulars->copies->at(block)
                                        : const_cast<std::byte*>(access.contents()),
            access.bytes};
}

std::span<std::byte> range_as(const Task& task, std::uint32_t block, std::size_t argument, const Parameter& parameter) {
    const Access& access = task.accesses[argument];
    if (!suits(access, parameter)) refuse(task, argument, parameter);
    return bytes_of(task, argument, block);
}

} // namespace

void check_parameters(Task& task) {
    const FunctionType& function = task.function->type();
    const std::span<const Parameter> parameters = function.parameters;
    if (function.lead == Lead::sched_task && parameters.empty()) {
        if (task.has_locals) task.omits_locals = true;
        return;
    }

    if (task.has_locals) task.omits_locals = parameters.size() != task.accesses.size();
    if (parameters.size() != task.accesses.size()) {
        const auto is_passed = [](const Access& access) { return access.mode != Mode::local; };
        if (std::count_if(task.accesses.begin(), task.accesses.end(), is_passed) != std::ssize(parameters)) {
            throw error_in<ArgumentError>(task,
                                          fmt::format("it has {}, but the CPU function takes {}",
                                                      counted(task.accesses.size(), "argument"), parameters.size()));
        }
    }
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const std::size_t argument = argument_for(task, i);
        const Access& access = task.accesses[argument];
        if (!suits(access, parameters[i])) refuse(task, argument, parameters[i]);
        if (std::uint64_t unused = 0; access.mode == Mode::value && parameters[i].type->is_number) {
            convert(task, argument, *parameters[i].type, &unused, access.contents());
        }
    }
}

std::size_t local_offset(const Task& task, std::size_t argument) {
    std::size_t offset = 0;
    for (std::size_t i = 0; i < argument; ++i) {
        if (task.accesses[i].mode == Mode::local) offset += round_up(task.accesses[i].bytes, widest_alignment);
    }
    return offset;
}

std::span<std::byte> Call::bytes(std::size_t parameter) const {
    const Task& task = sched_task.task_;
    const std::size_t argument = argument_for(task, parameter);
    const Access& access = task.accesses[argument];
    if (access.mode == Mode::local) return {locals + local_offset(task, argument), access.bytes};
    return bytes_of(task, argument, sched_task.block_);
}

Grid Call::grid(std::size_t parameter, std::size_t element_size) const {
    const Task& task = sched_task.task_;
    const std::size_t argument = argument_for(task, parameter);
    const Access& access = task.accesses[argument];
    const auto packed = [](std::size_t planes, std::size_t rows, std::size_t cols) {
        return Grid{rows, cols, std::max<std::size_t>(cols, 1), 0, planes, rows * cols};
    };
    if (access.is_image() && !access.is_tile() &&
        access.particulars->grid.cols * access.type->size % element_size == 0) {
        const Grid& image = access.particulars->grid;
        const std::size_t planes = task.function->type().parameters[parameter].dimensions == 3 ? image.planes : 1;
        return packed(planes, image.planes / planes * image.rows, image.cols * access.type->size / element_size);
    }
    if (!access.is_tile()) return packed(1, 1, access.bytes / element_size);
    const Grid& given = access.particulars->grid;
    const std::size_t scale = access.type->size / element_size;
    if (access.mode == Mode::reduce || !shadow_of(task, argument).empty() ||
        (is_copied(task, argument) && !access.is_pitched()))
        return packed(given.planes, given.rows, given.cols * scale);
    const std::size_t plane_ld = access.is_box() ? given.plane_ld : given.rows * given.ld;
    return {given.rows, given.cols * scale, given.ld * scale, given.first_col * scale, given.planes, plane_ld * scale};
}

void Call::convert(std::size_t parameter, const Type& type, void* number) const {
    const Task& task = sched_task.task_;
    const std::size_t argument = argument_for(task, parameter);
    detail::convert(task, argument, type, number,
                    is_copied(task, argument) ? bytes_of(task, argument, 0).data()
                                              : task.accesses[argument].contents());
}

} // namespace ceria::detail

namespace ceria {

using detail::Mode;

std::span<std::byte> SchedTask::input(std::size_t index, const detail::Type& type) const {
    const bool is_indexed = task_.is_indexed();
    const std::size_t first = task_.has_params() ? 1 : 0;
    const auto is_input = [&](std::size_t argument) {
        if (is_indexed) return argument >= first && argument < first + task_.extras->indexed.inputs.size();
        return task_.accesses[argument].mode == Mode::in || task_.accesses[argument].mode == Mode::inout;
    };
    return detail::range_as(task_, block_, detail::find_argument(task_, "input", index, is_input),
                            {&type, true, false});
}

std::span<std::byte> SchedTask::output(std::size_t index, const detail::Type& type) const {
    const auto is_output = [&](std::size_t argument) { return task_.accesses[argument].is_output(); };
    return detail::range_as(task_, block_, detail::find_argument(task_, "output", index, is_output),
                            {&type, true, true});
}

std::int64_t SchedTask::get_param(std::size_t index) const {
    if (task_.has_params()) {
        const std::vector<std::int64_t>& params = task_.extras->indexed.params;
        if (index < params.size()) return params[index];
        throw detail::error_in<ArgumentError>(
            task_, fmt::format("its function asks for param {}, but it has {}", index, params.size()));
    }
    const auto is_value = [&](std::size_t argument) { return task_.accesses[argument].mode == Mode::value; };
    const std::size_t argument = detail::find_argument(task_, "param", index, is_value);
    const detail::Parameter parameter{&detail::type_of<std::int64_t>, false, false};
    if (!detail::suits(task_.accesses[argument], parameter)) detail::refuse(task_, argument, parameter);
    std::int64_t value = 0;
    detail::convert(task_, argument, *parameter.type, &value, task_.accesses[argument].contents());
    return value;
}

} // namespace ceria
