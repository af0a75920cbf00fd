#pragma once

#include "cpu/ProgramCall.h"
#include "graph/Task.h"
#include "program/KernelSource.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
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

    /// A few ids from here on are Ceria's.
    static constexpr std::int64_t first_own_command = INT64_MIN;

    explicit Registry(const Surroundings& surroundings) : surroundings_(surroundings) {}

    /// All three throw `UsageError` if the command has one already, for that back end.
    void add_function(std::int64_t id, Function function);
    void add_kernel(std::int64_t id, KernelSource source, std::string_view function);
    void add_native(std::int64_t id, std::unique_ptr<NativeFunction> function);

    // Kernels of Ceria's own, which belong to no command. Each is added by the first call.
    const KernelEntry& fold(Fold fold, Scalar scalar);
    const KernelEntry& packer();
    const KernelEntry& visitor(std::string_view backend, const std::function<std::unique_ptr<NativeFunction>()>& make);

    /// The program has memory that only this back end reaches, so copies need a kernel for it.
    void note_use_of(Api api) { is_used_[api] = true; }
    /// Gives such a command what it lacks: its CPU function, and a kernel for each back end that the program has used.
    void add_copier(std::int64_t id, const char* name, const std::function<Function()>& make_function,
                    const std::function<std::string(Api)>& source_for);

    /// Destroys the program's functions, and with them the Buffers that they hold. None may be called again.
    void drop_functions();

    /// A command that was never registered has neither function nor kernel.
    const Command& find(std::int64_t id) { return is_small(id) || is_own(id) ? entry(id) : find_large(id); }
    /// Each command's latest entry.
    [[nodiscard]] std::vector<const KernelEntry*> kernels();

private:
    static constexpr std::int64_t small_count = 256;

    static bool is_small(std::int64_t id) { return id >= 0 && id < small_count; }
    static bool is_own(std::int64_t id) { return id < first_own_command + small_count; }
    const Command& find_large(std::int64_t id);
    Command& entry_without_kernel(std::int64_t id, Api api, std::string_view newcomer);
    void publish(Command& command, KernelEntry& kernel);
    KernelEntry& add_entry(KernelSource source, std::string_view function);
    KernelEntry& add_entry(std::unique_ptr<NativeFunction> function);
    KernelEntry& add_own(std::string_view function, const std::string& text, Api api);
    const KernelEntry& add_own(std::string_view function, const std::function<std::string(Api)>& source_for);
    Command& entry(std::int64_t id) {
        return is_small(id) ? small_[id] : is_own(id) ? own_[id - first_own_command] : large_[id];
    }

    std::array<Command, small_count> small_; ///< The usual ids, which `spawn` finds with no lock.
    std::array<Command, small_count> own_;   ///< The same for Ceria's own.
    const Surroundings& surroundings_;
    std::mutex mutex_;
    std::map<std::int64_t, Command> large_;
    Command unknown_;
    ByApi<std::atomic<bool>> is_used_;
    std::deque<Function> functions_;
    std::deque<KernelSource> sources_;
    std::deque<KernelEntry> kernels_;
    std::vector<std::unique_ptr<NativeFunction>> natives_;
    std::array<std::array<std::atomic<const KernelEntry*>, std::size_t(Scalar::f64) + 1>, std::size_t(Fold::max) + 1>
        folds_{};
    std::atomic<const KernelEntry*> packer_{nullptr};
    std::map<std::string_view, const KernelEntry*> visitors_;
};

} // namespace ceria::detail
