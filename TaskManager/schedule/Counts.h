#pragma once

// The count of a copy that has one.

#include "gpu/Prefix.h"
#include "graph/Task.h"
#include "program/CopySource.h"

#include <fmt/core.h>

#include <exception>

namespace ceria::detail {

inline Count count_of(const Task& copy) {
    const Access& count = copy.accesses[CopyArgument::count];
    const std::size_t element_size = copy.as<role::CountedCopy>()->element_size;
    return {count.type, count.contents(), element_size, copy.accesses[CopyArgument::from].bytes / element_size};
}

/// Null if it is in range. It must be in host memory.
inline std::exception_ptr count_error(const Task& copy) {
    const Count count = count_of(copy);
    if (count.bytes()) return nullptr;
    return std::make_exception_ptr(
        error_in<ArgumentError>(copy, fmt::format("its count is {}, but its ranges have {} elements",
                                                  number_text(*count.type, count.value), count.most_elements)));
}

} // namespace ceria::detail
