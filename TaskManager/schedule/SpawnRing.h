#pragma once

#include "support/SpinLock.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace ceria::detail {

struct Task;

/// The serial order, on its way to Core. A thread claims its place with one atomic step and then fills it, so threads
/// that spawn at once never wait for each other. Only Core's holder takes from it.
class SpawnRing {
public:
    using Place = std::uint64_t;

    /// Nothing if it is full. The caller must `fill` or `skip` the place at once.
    std::optional<Place> claim() {
        if (may_be_full_.load(std::memory_order_relaxed)) [[unlikely]] {
            if (claimed() - taken_.load(std::memory_order_relaxed) >= capacity) return std::nullopt;
            may_be_full_.store(false, std::memory_order_relaxed);
        }
        const Place place = claimed_.fetch_add(1);
        if (place - known_taken_.load(std::memory_order_acquire) >= capacity) [[unlikely]]
            look_for_room(place);
        return place;
    }
    /// The task may be null.
    void fill(Place place, Task* task) { put(place, reinterpret_cast<std::uintptr_t>(task)); }
    void skip(Place place) { put(place, skipped); }

    /// The place that will be claimed next.
    [[nodiscard]] Place claimed() const { return claimed_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool is_empty() const { return claimed() == taken_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool has_taken_all_before(Place place) const {
        return taken_.load(std::memory_order_relaxed) >= place;
    }

    /// Takes the oldest entries, and returns those taken. It waits for places before `awaited` to be filled.
    std::span<Task*> take(std::span<Task*> room, Place awaited) {
        const Place first = taken_.load(std::memory_order_relaxed);
        Place place = first;
        std::size_t count = 0;
        for (Backoff backoff; place - first < room.size();) {
            const std::uintptr_t entry =
                entries_[place % entries_.size()].load(std::memory_order_acquire) ^ lap_of(place);
            if ((entry & 1U) != 0) {
                if (place >= awaited) break;
                backoff.pause();
                continue;
            }
            if (entry != skipped) room[count++] = reinterpret_cast<Task*>(entry); // NOLINT(performance-no-int-to-ptr)
            ++place;
        }
        if (place != first) taken_.store(place, std::memory_order_release);
        return room.first(count);
    }

private:
    /// As many threads again may claim a place before they hear that it is full.
    static constexpr std::size_t capacity = 1024;
    static constexpr std::uintptr_t skipped = 2;

    /// An entry's lowest bit tells it from that of the lap before, so Core need not clear any.
    static std::uintptr_t lap_of(Place place) { return ~(place / (2 * capacity)) & 1U; }
    void put(Place place, std::uintptr_t entry) {
        entries_[place % entries_.size()].store(entry | lap_of(place), std::memory_order_release);
    }

    [[gnu::noinline]] void look_for_room(Place place) {
        Place taken = taken_.load(std::memory_order_acquire);
        if (place - taken >= capacity) may_be_full_.store(true, std::memory_order_relaxed);
        for (Backoff backoff; place - taken >= entries_.size(); taken = taken_.load(std::memory_order_acquire))
            backoff.pause();
        known_taken_.store(taken, std::memory_order_release);
    }

    alignas(cache_line) std::atomic<Place> claimed_{0};
    alignas(cache_line) std::atomic<Place> known_taken_{0}; ///< A recent `taken_`, which is read far more often.
    std::atomic<bool> may_be_full_{false};
    alignas(cache_line) std::atomic<Place> taken_{0};
    alignas(cache_line) std::array<std::atomic<std::uintptr_t>, 2 * capacity> entries_{};
};

} // namespace ceria::detail
