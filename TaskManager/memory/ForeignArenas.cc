#include "memory/ForeignArenas.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

namespace ceria::detail {

// Each handle is made outside the lock, since its deleter runs at once if that fails.

std::shared_ptr<const void> ForeignArenas::claim(const Span& span) {
    const Place begin{span.owner, span.begin};
    const Place end{span.owner, span.begin + span.bytes};
    std::unique_lock lock(state_->mutex);
    const auto after = state_->claims.lower_bound(end);
    if (after != state_->claims.begin() && std::prev(after)->second > begin)
        throw UsageError(
            "adopt was given device memory that belongs to a Buffer already: use that one, or a slice of it");
    const auto entry = state_->claims.emplace_hint(after, begin, end);
    lock.unlock();
    return {&*entry, [state = state_, entry](const void* /*entry*/) {
                const std::lock_guard held(state->mutex);
                state->claims.erase(entry);
            }};
}

std::shared_ptr<const std::uint32_t> ForeignArenas::take_arena() {
    auto number = std::make_unique<std::uint32_t>();
    std::unique_lock lock(state_->mutex);
    std::vector<bool>& is_taken = state_->is_taken;
    const auto unused = std::find(is_taken.begin(), is_taken.end(), false);
    if (unused == is_taken.end()) {
        throw OutOfMemory(
            fmt::format("a manager can have {} Buffers of adopted device memory: adopt larger blocks, and "
                        "take slices of them",
                        is_taken.size()));
    }
    *unused = true;
    *number = DeviceAddress::first_foreign_arena + static_cast<std::uint32_t>(unused - is_taken.begin());
    lock.unlock();
    return {number.release(), [state = state_](const std::uint32_t* taken) {
                const std::unique_ptr<const std::uint32_t> owned(taken);
                const std::lock_guard held(state->mutex);
                state->is_taken[*owned - DeviceAddress::first_foreign_arena] = false;
            }};
}

} // namespace ceria::detail
