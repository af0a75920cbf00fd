#pragma once

#include "Program.h"

#include <chrono>
#include <functional>

namespace ceria::model {

/// Takes steps and features out of a program for as long as it still fails and there is time.
Program shrink(Program program, const std::function<bool(const Program&)>& fails, std::chrono::seconds limit);

} // namespace ceria::model
