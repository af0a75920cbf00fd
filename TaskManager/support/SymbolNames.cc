#include "support/SymbolNames.h"

#include <ceria/Error.h>

#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>

namespace ceria::detail {

namespace {

struct SymbolNames {
    std::mutex mutex;
    std::deque<std::string> names;
    std::unordered_map<std::string_view, std::uint16_t> numbers;
};

/// It is never destroyed, since a manager may be a static object.
SymbolNames& symbol_names() {
    static auto* const all = new SymbolNames();
    return *all;
}

} // namespace

std::uint16_t symbol_number(std::string_view name) {
    SymbolNames& all = symbol_names();
    const std::lock_guard lock(all.mutex);
    if (const auto known = all.numbers.find(name); known != all.numbers.end()) return known->second;
    if (all.names.size() == UINT16_MAX) throw UsageError("a process can name 65,535 different symbols at most");
    const std::string& kept = all.names.emplace_back(name);
    return all.numbers[kept] = static_cast<std::uint16_t>(all.names.size());
}

std::string_view symbol_name(std::uint16_t number) {
    SymbolNames& all = symbol_names();
    const std::lock_guard lock(all.mutex);
    return all.names[number - 1];
}

} // namespace ceria::detail
