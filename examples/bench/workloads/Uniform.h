#pragma once

#include "Harness.h"
#include "Row.h"
#include "peers/CeriaOnDevice.h"

#include <cstddef>
#include <string_view>
#include <vector>

namespace bench {

inline std::size_t uniform_task_count(const Settings& settings) {
    return settings.size(8192, 64);
}

/// Races Ceria on each shape of `Slices`, and the peers. `language` is for the title.
Row race_on_slices(const Settings& settings, CeriaOnDevice& ceria, std::string_view language,
                   const std::vector<Contender>& peers = {});

} // namespace bench
