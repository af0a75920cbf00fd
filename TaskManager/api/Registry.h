#pragma once

#include "graph/Task.h"
#include "program/KernelSource.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// The functions and kernels of a manager's commands. Thread-safe; what is registered keeps its address.
class Registry {
public:
    struct Command {
        std::atomic<Function*> function{nullptr};
        std::atomic<const KernelEntry*> kernel{nullptr};
    };

    /// Both throw `UsageError` if the command has one already.
    void add_function(std::int64_t id, Function function);
    void add_kernel(std::int64_t id, KernelSource source, std::string_view function);

    /// A command that was never registered has neither function nor kernel.
    const Command& find(std::int64_t id) { return is_small(id) ? small_[id] : find_large(id); }
    [[nodiscard]] std::vector<const KernelEntry*> kernels();

private:
    static constexpr std::int64_t small_count = 256;

    static bool is_small(std::int64_t id) { return id >= 0 && id < small_count; }
    const Command& find_large(std::int64_t id);
    Command& entry(std::int64_t id) { return is_small(id) ? small_[id] : large_[id]; }

    std::array<Command, small_count> small_; ///< The usual ids, which `spawn` finds with no lock.
    std::mutex mutex_;
    std::map<std::int64_t, Command> large_;
    Command unknown_;
    std::deque<Function> functions_;
    std::deque<KernelSource> sources_;
    std::deque<KernelEntry> kernels_;
};

} // namespace ceria::detail
