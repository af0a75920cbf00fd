#pragma once

#include "memory/Copy.h"

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Keeps track of the program's device memory that a manager's Buffers have adopted. What it gives out is returned by
/// being dropped, on any thread and even after it has gone itself. Thread-safe.
class ForeignArenas {
public:
    /// Bytes of one allocation or address space, which `owner` identifies.
    struct Span {
        std::uintptr_t owner = 0;
        std::uint64_t begin = 0;
        std::uint64_t bytes = 0;
    };

    /// Keeps other Buffers from those bytes. Throws `UsageError` if one has some of them.
    [[nodiscard]] std::shared_ptr<const void> claim(const Span& span);
    /// The number of an arena that no Buffer has. Throws `OutOfMemory` if there is none.
    [[nodiscard]] std::shared_ptr<const std::uint32_t> take_arena();

private:
    using Place = std::pair<std::uintptr_t, std::uint64_t>;
    struct State {
        std::mutex mutex;
        std::map<Place, Place> claims; ///< From where each begins to where it ends.
        std::vector<bool> is_taken = std::vector<bool>(DeviceAddress::most_arenas - DeviceAddress::first_foreign_arena);
    };

    std::shared_ptr<State> state_ = std::make_shared<State>();
};

} // namespace ceria::detail
