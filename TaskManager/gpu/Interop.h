#pragma once

#include "memory/Copy.h"
#include "memory/ForeignArenas.h"

#include <ceria/detail/DeviceView.h>

#include <cstdint>
#include <memory>
#include <optional>

namespace ceria::detail {

/// How one back end of a device works with the program's own queues and memory. Any thread may call it, and all but
/// the first two calls need that back end open. Only `await_program` waits for the device.
class Interop {
public:
    /// Memory of the program's that has become an arena.
    struct Attached {
        DeviceAddress address;
        ForeignArenas::Span span;
        std::shared_ptr<void> reference; ///< Keeps it alive, if the back end counts references.
    };

    virtual ~Interop() = default;

    /// The back end's own number for the device, if it has those.
    [[nodiscard]] virtual std::optional<int> card() const { return std::nullopt; }
    /// Whether the queue is on this device. Throws `UsageError` if it is no queue.
    [[nodiscard]] virtual bool has(const ProgramQueue& queue) const = 0;
    /// Throws `UsageError` if Ceria's queues cannot be ordered with such a one, as when it is of another context.
    virtual void check_queue(const ProgramQueue& queue) const = 0;

    /// Gives those bytes to a foreign arena that no command uses. Throws `UsageError` if tasks could not use them.
    virtual Attached attach(std::uint32_t arena, DeviceSpot memory, std::uint64_t bytes, bool is_const) = 0;
    [[nodiscard]] virtual DeviceSpot locate(DeviceAddress address) const = 0;

    /// Each command that the device is given from now on follows all that is on `queue` now.
    virtual void follow(const ProgramQueue& queue) = 0;
    /// What `queue` is given from now on follows all that is on the run queue, and all that this has been told to
    /// follow.
    virtual void lead(const ProgramQueue& queue) = 0;
    /// Returns once all that it has been told to follow has ended.
    virtual void await_program() = 0;
};

} // namespace ceria::detail
