#pragma once

#include "gpu/Device.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <span>

namespace ceria::test {

/// Calls `run` with a task's record and its row.
using RunRecord = std::function<void(const detail::merged::Record& record, std::byte* row)>;

/// Does what a card does with a merged launch's table. Some work-groups are resident at a time, and they end in a
/// random order that only their waits restrict. Throws `std::logic_error` if the table could hang a card, or does not
/// run each work-group once.
void run_merged_table(std::span<std::byte> table, const detail::MergedLaunch& launch, std::minstd_rand& random,
                      const RunRecord& run);

/// Takes the last wait from the last record that has one. Returns false if none has.
bool drop_a_wait(std::span<std::byte> table, const detail::MergedLaunch& launch);

} // namespace ceria::test
