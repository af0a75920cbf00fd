#pragma once

#include "gpu/Device.h"

#include <ceria/Config.h>

#include <memory>
#include <string>

namespace ceria::detail {

/// Why a back end finds no device, with the cure. Empty if it finds some, or cannot say.
std::string why_no_device(Api api);

/// The devices of every back end, in the order of `api_table`. A card that two of them see is listed once, with both
/// sides. Where `Config::devices` names one of those back ends and not the other, the card has that side alone.
std::unique_ptr<Backend> make_machine_backend(const Config& config);

} // namespace ceria::detail
