#pragma once

#include <ceria/TaskManager.h>

#include <cstdint>
#include <span>

namespace bitonic_sort {

/// Sorts integers in place. One manager takes one Sorter, and must outlive it.
class Sorter {
public:
    /// Registers the kernels and their CPU twins.
    Sorter(ceria::TaskManager& manager, ceria::Where where);

    /// Runs one task for each of `steps_for(values.size())`, and waits for them.
    void sort(std::span<std::int32_t> values) const;

private:
    ceria::TaskManager& manager_;
    ceria::Where where_;
};

} // namespace bitonic_sort
