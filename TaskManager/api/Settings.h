#pragma once

#include <ceria/Config.h>

namespace ceria::detail {

/// Throws `UsageError` for a setting out of range, and warns on standard error of each `CERIA_` variable that is none.
void check_settings(const Config& config);

} // namespace ceria::detail
