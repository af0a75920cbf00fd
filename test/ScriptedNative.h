#pragma once

#include <ceria/cuda.h>

#include <functional>
#include <utility>
#include <vector>

namespace ceria::test {

/// What the stream of a scripted device's `CudaStream` points at, during one call of a native function.
using ScriptedWork = std::vector<std::function<void()>>;

/// A native function's way to give a scripted device a command.
inline void enqueue(const CudaStream& worker, std::function<void()> command) {
    reinterpret_cast<ScriptedWork*>(worker.stream)->push_back(std::move(command));
}

} // namespace ceria::test
