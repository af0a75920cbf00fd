#pragma once

#include "Arrays.h"

#include <ceria/detail/Reducer.h>

#include <memory>

namespace ceria::python {

/// A range with its mode: what `in_`, `inout` and the others return. It can serve any number of tasks.
struct Argument {
    Range range;
    std::shared_ptr<const detail::Reducer> reducer = nullptr;

    /// As a task takes it. The result points into this object.
    [[nodiscard]] detail::Argument view() const {
        detail::Argument whole = range.elements;
        if (reducer) whole.reducer = &reducer;
        return whole;
    }
};

/// Null if the object is something else.
inline const Argument* as_argument(nb::handle object) {
    static const nb::handle type = nb::type<Argument>();
    return object.type().is(type) ? nb::inst_ptr<Argument>(object) : nullptr;
}

/// An argument whose range `is_on_card`, for the Buffer that has adopted its array.
Argument moved_to(const Argument& argument, nb::handle buffer);

/// Adds the modes, and the classes of what they take and return.
void bind_modes(nb::module_& module);

} // namespace ceria::python
