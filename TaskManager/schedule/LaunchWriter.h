#pragma once

#include "schedule/Binding.h"
#include "schedule/CommandWriter.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// Turns a step into a row of a launch. Like tasks on one level share a command, so that each costs only its row. So do
/// small ones of one kernel whose sizes vary.
class LaunchWriter {
public:
    explicit LaunchWriter(CommandWriter& commands) : commands_(commands) {}

    /// From now on the addresses are the host's.
    void work_in_place() { in_place_ = true; }

    /// Where the next task's values go, before `add` is called for it.
    std::span<std::byte> row_for(const Binding& binding) {
        if (row_.size() != binding.kernel->signature.row_size) row_.resize(binding.kernel->signature.row_size);
        return row_;
    }
    /// `addresses` has one for each of the binding's ranges. `timed_from` is as in
    /// `command::Invocation`.
    CommandIndex add(const Task& task, const Binding& binding, std::span<const DeviceAddress> addresses,
                     std::uint32_t timed_from);
    /// As `add`, but it fills in an empty launch that is in no list.
    void describe_alone(const Task& task, const Binding& binding, std::span<const DeviceAddress> addresses,
                        command::Launch& launch);

private:
    /// A launch that may take more tasks of a binding.
    struct Open {
        const Binding* binding = nullptr;
        std::uint64_t version = 0;
        std::uint64_t list = 0;
        std::uint32_t level = 0;
        CommandIndex command = 0;
        std::uint32_t most_tasks = 0;
        RangeOffset offset{};
        std::uint64_t edges = 0; ///< The digest of its first task's.

        [[nodiscard]] bool is_of(const Task& task, const Binding& other) const {
            return binding == &other && version == other.version &&
                   (task.has_settings ? offset == task.extras->offset : (offset[0] | offset[1] | offset[2]) == 0);
        }
    };

    // These give null unless the launch can take the task.
    [[nodiscard]] command::Launch* launch_of(const Open& open, const Task& task, const Binding& binding,
                                             std::span<const DeviceAddress> addresses) const;
    [[nodiscard]] command::Launch* like_launch_of(const Open& open, const Task& task, const Binding& binding,
                                                  std::span<const DeviceAddress> addresses) const;
    [[nodiscard]] command::Launch* flat_launch_of(const Open& open, const Task& task, const Binding& binding,
                                                  std::span<const DeviceAddress> addresses) const;
    /// For a task that no launch of its own binding can take. `like` is then its place in `like_`.
    CommandIndex find_command(const Task& task, const Binding& binding, std::span<const DeviceAddress> addresses,
                              bool is_timed, Open& like);
    Open add_command(const Task& task, const Binding& binding, std::span<const DeviceAddress> addresses);
    void put_offsets(const Binding& binding, std::span<const DeviceAddress> addresses);
    void set_operands(const Task& task, const Binding& binding, std::span<const DeviceAddress> addresses,
                      command::Invocation& invocation) const;

    CommandWriter& commands_;
    bool in_place_ = false;
    bool has_had_attachments_ = false; ///< From then on the `ImageCache` may want to know how far each launch reaches.
    std::vector<std::byte> row_;
    // What these forget is merged later, by `fuse_launches`.
    std::array<Open, 256> like_; ///< By a hash of binding and level.
    std::array<Open, 256> flat_; ///< By a hash of kernel, work-group and level. Each has its latest task's binding.
};

} // namespace ceria::detail
