#pragma once

#include "program/Signature.h"
#include "ptx/Module.h"

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace ceria::detail {

/// An instruction that reads one of its kernel's parameters, and that can read the task's row in its place.
struct ParameterLoad {
    std::size_t index;
    std::size_t row_offset;
    std::string_view suffixes; ///< Those after `ld.param`.
    std::string_view target;
};

/// Nothing if the statement names no parameter. Throws `PtxObstacle` if it uses one in any other way.
std::optional<ParameterLoad> parameter_load(const PtxStatement& statement,
                                            std::span<const PtxModule::Parameter> declared, const Signature& kernel);

} // namespace ceria::detail
