#pragma once

#include "Harness.h"

#include <cstddef>
#include <functional>
#include <string>

namespace bench {

/// A contender whose run is `work(i)` on each of so many threads. They start, call `prepare`, and end outside the
/// timing. It throws what they have thrown.
Contender on_threads(
    std::string name, Problem& problem, double items, std::size_t threads, std::function<void(std::size_t)> work,
    std::function<void()> prepare = [] {});

} // namespace bench
