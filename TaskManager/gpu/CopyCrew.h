#pragma once

#include "gpu/Plan.h"
#include "support/SpinLock.h"

#include <atomic>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Packs and unpacks staging memory. One core cannot keep up with the bus, so idle CPU workers take shares.
class CopyCrew {
public:
    enum class Direction : std::uint8_t { pack, unpack };

    /// `summon(n)` asks up to `n` idle threads to call `help`. None need come.
    explicit CopyCrew(std::function<void(std::size_t)> summon) : summon_(std::move(summon)) {}

    /// Copies the parts, which are in order of offset, to or from `staging`.
    void copy(Direction direction, std::span<const Plan::Part> parts, std::byte* staging);

    [[nodiscard]] bool needs_help() const { return unclaimed_.load(std::memory_order_relaxed) > 0; }
    /// Takes shares until none is left.
    void help();

private:
    struct Job {
        Direction direction = Direction::pack;
        std::span<const Plan::Part> parts;
        std::byte* staging = nullptr;
        std::size_t shares = 0;

        /// Copies what falls between two offsets of the staging memory.
        void copy(std::size_t begin, std::size_t end) const;
    };

    std::function<void(std::size_t)> summon_;
    SpinLock in_use_; ///< Held by the device whose job this is. Another copies alone meanwhile.
    Job job_;         ///< Stable from a share's claim until it counts as finished.
    alignas(cache_line) std::atomic<std::ptrdiff_t> unclaimed_{0};
    alignas(cache_line) std::atomic<std::size_t> unfinished_{0};
};

} // namespace ceria::detail
