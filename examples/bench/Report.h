#pragma once

#include "Row.h"

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace bench {

/// A row with its medians, spreads and ratios: the form that `--json` prints, and that the table is made from.
nlohmann::ordered_json to_json(std::string_view workload, const Row& row);

/// The lines of the table for a result of `to_json`, without its place.
std::string to_text(const nlohmann::ordered_json& row);

} // namespace bench
