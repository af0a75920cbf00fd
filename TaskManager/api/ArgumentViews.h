#pragma once

#include <ceria/Arguments.h>
#include <ceria/Error.h>

#include <boost/container/small_vector.hpp>

#include <span>

namespace ceria::detail {

/// The arguments of a list, in the form that the variadic `create_task` gives them. They point into the list.
class ArgumentViews {
public:
    /// Throws `UsageError` for distributed elements, unless a Cluster has given them its rank's own Buffer.
    explicit ArgumentViews(const Arguments& arguments) {
        for (const HeldArgument& held : ArgumentsInside::of(arguments)) {
            if (held.array && held.argument.buffer == nullptr && held.argument.count != 0)
                throw UsageError("only a Cluster's tasks take distributed elements: call the Cluster's create_task");
            views_.push_back(held.view());
        }
    }

    [[nodiscard]] std::span<const Argument> all() const { return {views_.data(), views_.size()}; }

private:
    boost::container::small_vector<Argument, 16> views_;
};

} // namespace ceria::detail
