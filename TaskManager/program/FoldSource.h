#pragma once

#include "program/Api.h"

#include <ceria/detail/Reducer.h>
#include <ceria/detail/Type.h>

#include <string>

namespace ceria::detail {

/// The source of the kernel that folds private copies of such numbers, in that back end's language.
///
/// It takes the target, the first copy, the elements from one copy to the next, the number of copies, and the elements
/// in each. One work item folds one element of every copy, in order, so it gives what the host would.
std::string fold_source(Fold fold, Scalar scalar, Api api);

/// The name of that kernel.
std::string fold_name(Fold fold, Scalar scalar);

} // namespace ceria::detail
