#pragma once

#include "program/Api.h"

#include <ceria/detail/Native.h>

#include <cstdint>
#include <optional>
#include <string>

namespace ceria::detail {

struct KernelSource;

/// A command's kernel or native function, as registered.
struct KernelEntry {
    /// The programs below this only open the device: for any back end, and for each one's native functions.
    static constexpr std::uint32_t first_source = 1 + all_apis.size();

    std::uint32_t index = 0;   ///< Among the manager's kernels.
    std::uint32_t program = 0; ///< From `first_source` on, among the manager's distinct sources.
    const KernelSource* source = nullptr;
    std::string function;
    NativeFunction* native = nullptr;
    std::uint64_t fingerprint = 0; ///< The same in every run of the same code. Measured costs are kept under it.
    std::optional<Api> api = std::nullopt; ///< Nothing if any device can call it.
    const KernelEntry* other = nullptr;    ///< The command's entry that was registered before, for another back end.
    bool is_copy = false;                  ///< It is that of `create_copy`, whose tasks go where their data is.

    [[nodiscard]] bool suits(Api wanted) const { return api.value_or(wanted) == wanted; }
    /// The command's entry for that back end, among this one and those before it, or null.
    [[nodiscard]] const KernelEntry* for_api(Api wanted) const {
        const KernelEntry* entry = this;
        while (entry != nullptr && !entry->suits(wanted)) entry = entry->other;
        return entry;
    }
    /// Whether a device with these back ends can run one of those entries.
    [[nodiscard]] bool runs_with(const ByApi<bool>& apis) const {
        const KernelEntry* entry = this;
        while (entry != nullptr && entry->api && !apis[*entry->api]) entry = entry->other;
        return entry != nullptr;
    }
    /// One of those entries that is no native function, or null.
    [[nodiscard]] const KernelEntry* with_source() const {
        const KernelEntry* entry = this;
        while (entry != nullptr && entry->source == nullptr) entry = entry->other;
        return entry;
    }
};

/// The one of a command's entries that a device with these back ends runs, or null.
inline const KernelEntry* entry_for(const KernelEntry& latest, const ByApi<bool>& apis) {
    const KernelEntry* best = nullptr;
    Api best_api{};
    for (const Api api : all_apis) {
        const KernelEntry* const entry = apis[api] ? latest.for_api(api) : nullptr;
        if (entry == nullptr || (best != nullptr && !is_preferred(api, best_api))) continue;
        best = entry;
        best_api = api;
    }
    return best;
}

} // namespace ceria::detail
