#include "foreign/CFunction.h"

#include "foreign/CArguments.h"
#include "foreign/CStatus.h"

#include <fmt/core.h>

#include <memory>
#include <vector>

namespace ceria::c {

namespace {

struct Declaration {
    ceria_function function;
    void* context;
    std::vector<detail::Parameter> parameters;
    detail::FunctionType type;
};

detail::Parameter parameter_of(const ceria_parameter& given) {
    if (given.mode != CERIA_VALUE && given.mode != CERIA_IN && given.mode != CERIA_INOUT)
        throw UsageError("a parameter's mode is CERIA_VALUE, CERIA_IN or CERIA_INOUT");
    const bool is_range = given.mode != CERIA_VALUE;
    const std::uint8_t dimensions = is_range && given.takes_tiles != 0 ? 2 : 1;
    return {&type_named(given.type), is_range, given.mode == CERIA_INOUT, std::dynamic_extent, dimensions};
}

void call_with_views(const Declaration& declaration, const detail::Call& call) {
    union Number {
        std::int64_t integer;
        double real;
    };
    const std::size_t count = declaration.parameters.size();
    boost::container::small_vector<ceria_view, 16> views;
    boost::container::small_vector<Number, 16> numbers(count, boost::container::default_init);
    for (std::size_t i = 0; i < count; ++i) {
        const detail::Parameter& parameter = declaration.parameters[i];
        if (!parameter.is_span && parameter.type->is_number) {
            call.convert(i, *parameter.type, &numbers[i]);
            views.push_back({&numbers[i], 1, 1, 1});
        } else {
            const detail::Grid grid = call.grid(i, parameter.type->size);
            views.push_back({call.bytes(i).data(), grid.rows, grid.cols, grid.ld});
        }
    }
    if (const char* const message = declaration.function(views.data(), declaration.context))
        throw FunctionError(message);
}

} // namespace

detail::Function wrap_function(ceria_function function, void* context, std::span<const ceria_parameter> parameters) {
    auto owned = std::make_unique<Declaration>(Declaration{function, context, {}, {}});
    Declaration& declaration = *owned;
    for (const ceria_parameter& parameter : parameters) declaration.parameters.push_back(parameter_of(parameter));
    detail::Function wrapped([owned = std::move(owned)](detail::Call& call) { call_with_views(*owned, call); },
                             detail::CallShape{});
    declaration.type = wrapped.type();
    declaration.type.parameters = declaration.parameters;
    declaration.type.lead = detail::Lead::nothing;
    wrapped.describe_as(declaration.type);
    return wrapped;
}

} // namespace ceria::c
