#pragma once

#include <cstdint>
#include <string>

namespace ceria::detail {

/// One kernel, rewritten to be a case of a merged entry: a kernel that runs tasks of many kernels, in their order.
struct MergePart {
    /// How the threads of a work-group wait for each other, at barriers or within a warp.
    enum class Sync : std::uint8_t {
        never,
        all_alike, ///< Every thread passes each such place once.
        freely,    ///< Some may leave before others wait.
    };

    std::uint64_t id = 0; ///< The same for equal parts, and 0 if the kernel has none.
    std::string version;  ///< Of its PTX.
    std::string target;
    std::string declarations; ///< Its own helpers and tables.
    std::string code;
    std::uint32_t shared_bytes = 0; ///< Local memory that it declares itself.
    std::uint32_t stack_bytes = 0;  ///< For each thread.
    Sync sync = Sync::never;
    bool is_heavy = false;          ///< It needs so many registers that it would slow light kernels down.
    bool reads_group_count = false; ///< So spare work items would change what it computes.

    [[nodiscard]] bool exists() const { return id != 0; }
};

} // namespace ceria::detail
