#pragma once

#include <ceria/Arguments.h>
#include <ceria/detail/Export.h>

#include <string_view>

namespace ceria {

namespace detail {

CERIA_API void make_symbol(Argument& range, std::string_view name);

} // namespace detail

/// The result of `in`, `inout`, `overwrite` or `commute` as a CUDA kernel's `__constant__` or `__device__` variable,
/// for this task alone. The name is as the global scope spells it. It is no parameter of that kernel, wherever it
/// stands. An OpenCL kernel, a CPU function and a native function take it as a plain range in that place.
template <detail::RangeArgument Range>
Range symbol(std::string_view name, Range range) {
    detail::make_symbol(detail::argument_in(range), name);
    return range;
}

} // namespace ceria
