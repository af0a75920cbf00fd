#include "gpu/CopyCrew.h"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace ceria::detail {

namespace {

constexpr std::size_t share_bytes = 64 * KiB;
constexpr std::size_t fewest_shares = 4;

} // namespace

void CopyCrew::Job::copy(std::size_t begin, std::size_t end) const {
    auto part = std::partition_point(parts.begin(), parts.end(),
                                     [&](const Plan::Part& before) { return before.offset + before.bytes <= begin; });
    for (; part != parts.end() && part->offset < end; ++part) {
        const std::size_t from = std::max<std::size_t>(begin, part->offset);
        const std::size_t bytes = std::min<std::size_t>(end, part->offset + part->bytes) - from;
        std::byte* const host = part->host + (from - part->offset);
        if (direction == Direction::pack) {
            std::memcpy(staging + from, host, bytes);
        } else {
            std::memcpy(host, staging + from, bytes);
        }
    }
}

void CopyCrew::copy(Direction direction, std::span<const Plan::Part> parts, std::byte* staging) {
    const std::size_t bytes = parts.back().offset + parts.back().bytes;
    const Job job{direction, parts, staging, (bytes + share_bytes - 1) / share_bytes};
    if (job.shares < fewest_shares || !in_use_.try_lock()) return job.copy(0, bytes);

    const std::lock_guard lock(in_use_, std::adopt_lock);
    job_ = job;
    unfinished_.store(job.shares, std::memory_order_relaxed);
    unclaimed_.store(static_cast<std::ptrdiff_t>(job.shares), std::memory_order_release);
    summon_(job.shares / 2);
    help();
    for (Backoff backoff; unfinished_.load(std::memory_order_acquire) != 0;) backoff.pause();
}

void CopyCrew::help() {
    std::size_t copied = 0;
    // The count may fall below zero, which harms nothing: the next job sets it anew.
    for (std::ptrdiff_t left = 0; (left = unclaimed_.fetch_sub(1, std::memory_order_acquire)) > 0; ++copied) {
        const std::size_t begin = (job_.shares - static_cast<std::size_t>(left)) * share_bytes;
        job_.copy(begin, begin + share_bytes);
    }
    if (copied != 0) unfinished_.fetch_sub(copied, std::memory_order_release);
}

} // namespace ceria::detail
