#pragma once

#include "graph/Bundle.h"

#include <memory>
#include <span>

namespace ceria::detail {

/// One bundle of all a recording's tasks, whatever they are, for a loop. It is unsuited unless they are kernels that
/// could share a bundle, and `may_be_whole`. Every part is read, since the loop may run no round.
std::shared_ptr<Bundle> loop_bundle_of(std::span<const std::shared_ptr<const Task>> tasks, bool may_be_whole);

/// Whether its members write those bytes.
bool is_written_in(const Bundle& bundle, const Region& bytes);

} // namespace ceria::detail
