#pragma once

#include <ceria/TaskManager.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bitonic_sort {

/// 32-bit integers, all signed or all unsigned. Each is a key plus `offset`, so the keys sort as the numbers do.
struct Numbers {
    std::vector<std::int32_t> keys;
    std::int64_t offset = 0;
};

/// Reads one integer a line on the CPU workers, and ignores blank lines and spaces. The first bad line throws
/// `std::runtime_error`, which starts with `name` and the line's number.
Numbers parse_numbers(ceria::TaskManager& manager, std::string_view text, const std::string& name);

/// Writes one integer a line, on the CPU workers.
std::string format_numbers(ceria::TaskManager& manager, const Numbers& numbers);

} // namespace bitonic_sort
