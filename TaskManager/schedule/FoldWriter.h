#pragma once

#include "graph/Task.h"
#include "memory/Copy.h"
#include "schedule/CommandWriter.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace ceria::detail {

/// Fills in an empty launch that folds one private copy of a reduction into its range.
void describe_fold(Kernel& kernel, const Access& reduction, command::Launch& launch);
void place_fold(command::Launch& launch, DeviceAddress target, DeviceAddress first_copy);
/// Has it fold more copies, each so many elements after the one before.
void extend_fold(command::Launch& launch, std::uint32_t copies, std::uint32_t stride);

/// Adds a stage's folds to a list. Tasks that reduce to one range in a row share a fold, so that they cost one launch.
class FoldWriter {
public:
    /// One reduction of a task that is joining the list.
    struct Reduction {
        const Access* access;
        std::uint64_t serial;
        Kernel* kernel;
        DeviceAddress target;
        DeviceAddress copy;
    };

    explicit FoldWriter(CommandWriter& commands) : commands_(commands) {}

    void start_stage() { open_.clear(); }

    /// Makes the step a part of the fold that last wrote its target, if that can take it, and returns that fold.
    /// `last_writer` is the serial of the task that last wrote all of the target on the device, or 0.
    std::optional<CommandIndex> join(const Reduction& reduction, std::uint64_t last_writer);
    /// Makes it a fold of its own.
    CommandIndex add(const Reduction& reduction);

private:
    struct Open {
        CommandIndex command;
        std::uint64_t serial; ///< Of its latest task.
        DeviceAddress target;
        std::uint64_t bytes;
        DeviceAddress last_copy;
        std::uint32_t stride;
        std::uint32_t copies;
    };

    CommandWriter& commands_;
    std::vector<Open> open_;
};

} // namespace ceria::detail
