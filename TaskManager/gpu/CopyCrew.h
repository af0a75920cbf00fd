#pragma once

#include "gpu/Packing.h"
#include "support/SpinLock.h"
#include "support/WorkQueue.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <utility>

namespace ceria::detail {

/// Packs and unpacks staging memory. One core cannot keep up with the bus, so idle CPU workers take shares.
class CopyCrew {
public:
    enum class Direction : std::uint8_t { pack, unpack };
    class Job;

    /// `summon(shares)` asks idle threads to call `help`. None need come. `is_awake` is whether some would, unasked.
    CopyCrew(std::function<void(std::size_t)> summon, std::function<bool()> is_awake)
        : summon_(std::move(summon)), is_awake_(std::move(is_awake)) {}

    /// Starts to copy the parts of one piece, which are in order of offset, to or from `staging`. They are all there
    /// once the result has been destroyed. A small piece is copied at once, and gives null.
    [[nodiscard]] std::unique_ptr<Job> start(Direction direction, std::span<const Part> parts, std::byte* staging);

    [[nodiscard]] std::size_t shares_waiting() const { return shares_.size(); }
    /// Copies one share, if there is one.
    bool help();

private:
    static constexpr std::size_t share_bytes = 64 * KiB;

    /// One piece, and where it is staged.
    struct Load {
        Direction direction;
        std::span<const Part> parts;
        std::byte* staging;

        /// Copies what falls between two offsets of the staging memory.
        void copy(std::size_t begin, std::size_t end) const;
    };

    struct Share {
        Job* job;
        std::size_t begin;
        std::size_t end;
    };

    std::function<void(std::size_t)> summon_;
    std::function<bool()> is_awake_;
    WorkQueue<Share> shares_;
};

class CopyCrew::Job {
public:
    Job(CopyCrew& crew, const Load& piece, std::size_t shares, std::size_t bytes_each);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    /// Joins the crew until its own shares are done.
    ~Job();

private:
    friend CopyCrew;

    CopyCrew& crew_;
    Load piece_;
    std::array<Share, piece_bytes / share_bytes> shares_{};
    alignas(cache_line) std::atomic<std::size_t> unfinished_;
};

} // namespace ceria::detail
