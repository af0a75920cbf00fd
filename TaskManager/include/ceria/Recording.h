#pragma once

#include <ceria/Argument.h>
#include <ceria/HTask.h>
#include <ceria/detail/Export.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace ceria {

namespace detail {
class Tape;
}

/// Tasks that `TaskManager::record` has kept, to be spawned any number of times. Copies share them.
class CERIA_API Recording {
public:
    /// A recording of no tasks.
    Recording() = default;

    /// Spawns the tasks again, in order but for rows that `commute`, with the recorded values and addresses. It does
    /// not wait. It throws what spawning one of them would, and then those before it have been spawned. Any thread may
    /// call it.
    ///
    /// The handle stands for all of this replay's tasks in `wait`, `done`, `cancel` and `wait_for`. Its `wait` throws
    /// the first cause among their errors. It is empty if the Recording was default-constructed.
    HTask spawn() const; // NOLINT(modernize-use-nodiscard): most replays need no handle

    /// Replays for as long as `flag` is not zero, and at most `most` times. It does not wait, and later tasks on the
    /// recorded ranges follow the last round. `flag` is `in(x)` of one integer or `bool` that a recorded task writes,
    /// and is read before each round. The loop ends after a round in which a task fails.
    ///
    /// The handle is as for `spawn`. Throws `ArgumentError` for another flag, and `UsageError` inside a task, a post or
    /// `record`, and for tasks that cannot be in a loop.
    HTask spawn_while(const detail::Argument& flag, std::uint64_t most) const; // NOLINT(modernize-use-nodiscard)

    /// How many tasks it has.
    [[nodiscard]] std::size_t size() const;

private:
    friend class TaskManager;

    explicit Recording(std::shared_ptr<const detail::Tape> tape) : tape_(std::move(tape)) {}

    std::shared_ptr<const detail::Tape> tape_;
};

} // namespace ceria
