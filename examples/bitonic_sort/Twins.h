#pragma once

#include <ceria/Block.h>

#include <cstdint>
#include <span>

/// The kernels' CPU twins. Each leaves the same values as its kernel, so a chain may change workers at any step.
namespace bitonic_sort {

void sort_tiles(const ceria::Block& block, std::span<const std::int64_t> params, std::span<std::int32_t> values);
void merge_across(const ceria::Block& block, std::span<const std::int64_t> params, std::span<std::int32_t> values);
void merge_tiles(const ceria::Block& block, std::span<const std::int64_t> params, std::span<std::int32_t> values);

} // namespace bitonic_sort
