#pragma once

#include "graph/Bundle.h"

#include <memory>

namespace ceria::detail {

/// The same bundle of kernels with one area for all those that touch, wherever they start. An array in unequal blocks
/// is then one range to Core. Null if that would spare too few.
std::shared_ptr<Bundle> joined_bundle_of(const Bundle& bundle);

} // namespace ceria::detail
