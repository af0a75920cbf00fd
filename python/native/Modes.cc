#include "Modes.h"

#include <ceria/Error.h>
#include <ceria/Reduce.h>
#include <ceria/detail/Foreign.h>

#include <fmt/core.h>

#include <string_view>

namespace ceria::python {

namespace {

using detail::Mode;

/// A Buffer and the result of `pitched` are ranges already.
Range range_of(nb::handle given) {
    if (is_array(given)) return range_of_array(given);
    if (const Range* range = nullptr; nb::try_cast(given, range, false) && range != nullptr) return *range;
    const nb::module_ arrays = nb::module_::import_("ceria._arrays");
    return nb::cast<bool>(arrays.attr("is_on_card")(given)) ? range_on_card(given)
                                                            : range_of_array(arrays.attr("as_array")(given));
}

Argument argument_of(Range range, Mode mode) {
    Argument argument{std::move(range)};
    argument.range.elements.mode = mode;
    if (mode != Mode::in && !argument.range.elements.is_writable)
        throw ArgumentError("the array is read-only, so a task can take it only with in_()");
    return argument;
}

template <Mode mode>
Argument with_mode(nb::handle given) {
    return argument_of(range_of(given), mode);
}

Argument commuting(nb::handle given) {
    Argument argument = with_mode<Mode::inout>(given);
    argument.range.elements.commutes = true;
    return argument;
}

Argument reducing(nb::handle given, const char* operation) {
    const std::string_view name = operation;
    if (name != "sum" && name != "min" && name != "max")
        throw ArgumentError(fmt::format(R"(a reduction is "sum", "min" or "max", not "{}")", name));
    Argument argument = with_mode<Mode::reduce>(given);
    const detail::Argument& elements = argument.range.elements;
    if (elements.grid.keeps_pitch) detail::refuse_pitched_reduction();
    using detail::Fold;
    argument.reducer = detail::Foreign::reducer(name == "sum"   ? Fold::sum
                                                : name == "min" ? Fold::min
                                                                : Fold::max,
                                                *elements.type);
    return argument;
}

/// Its array is empty, and gives only the dtype.
template <Mode mode>
Argument temporary(nb::handle dtype, std::ptrdiff_t count) {
    if (count < 0) throw ArgumentError(fmt::format("a count of {} is negative", count));
    Argument argument = with_mode<mode>(nb::module_::import_("numpy").attr("empty")(0, dtype));
    argument.range.elements.data = nullptr;
    argument.range.elements.count = count;
    return argument;
}

Range pitched_range(nb::handle given) {
    Range range = range_of(given);
    range.elements.grid.keeps_pitch = range.elements.grid.ld != 0 || range.is_on_card;
    return range;
}

} // namespace

Argument moved_to(const Argument& argument, nb::handle buffer) {
    const detail::Argument& wanted = argument.range.elements;
    Argument moved = argument_of(wanted.grid.keeps_pitch ? pitched_range(buffer) : range_of(buffer), wanted.mode);
    moved.range.elements.commutes = wanted.commutes;
    if (argument.reducer)
        moved.reducer = detail::Foreign::reducer(argument.reducer->kind(), *moved.range.elements.type);
    return moved;
}

void bind_modes(nb::module_& module) {
    const auto of_buffer = [](Range* self, nb::handle array, const detail::UntypedBuffer& storage) {
        new (self) Range(range_of_array(array));
        self->elements.buffer = self->elements.count == 0 ? nullptr : storage.handle.get();
    };
    nb::class_<Range>(module, "Range").def("__init__", of_buffer).def_ro("_array", &Range::array);
    const nb::class_<Argument> argument(module, "Argument", nb::is_final(), nb::pooled());

    module.def("in_", with_mode<Mode::in>)
        .def("inout", with_mode<Mode::inout>)
        .def("overwrite", with_mode<Mode::overwrite>)
        .def("commute", commuting)
        .def("reduce", reducing)
        .def("local", temporary<Mode::local>)
        .def("scratch", temporary<Mode::scratch>)
        .def("pitched", pitched_range);
}

} // namespace ceria::python
