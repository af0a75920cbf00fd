#include "gpu/CopyCrew.h"

#include <algorithm>
#include <cstring>

namespace ceria::detail {

namespace {

/// It takes longer to wake a worker than to copy fewer.
constexpr std::size_t fewest_shares = 4;
/// For a smaller piece, and workers that are awake.
constexpr std::size_t small_share_bytes = 24 * KiB;

} // namespace

void CopyCrew::Load::copy(std::size_t begin, std::size_t end) const {
    auto part = std::partition_point(parts.begin(), parts.end(),
                                     [&](const Part& before) { return before.offset + before.bytes <= begin; });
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

std::unique_ptr<CopyCrew::Job> CopyCrew::start(Direction direction, std::span<const Part> parts, std::byte* staging) {
    const Load piece{direction, parts, staging};
    const std::size_t bytes = parts.back().offset + parts.back().bytes;
    const std::size_t shares = (bytes + share_bytes - 1) / share_bytes;
    if (shares >= fewest_shares) {
        auto job = std::make_unique<Job>(*this, piece, shares, share_bytes);
        summon_(shares);
        return job;
    }
    // A lone part is mostly a table, which is in this core's cache.
    if (bytes > 2 * small_share_bytes && parts.size() > 1 && is_awake_())
        return std::make_unique<Job>(*this, piece, (bytes + small_share_bytes - 1) / small_share_bytes,
                                     small_share_bytes);
    piece.copy(0, bytes);
    return nullptr;
}

bool CopyCrew::help() {
    const Share* const share = shares_.pop();
    if (share == nullptr) return false;
    share->job->piece_.copy(share->begin, share->end);
    share->job->unfinished_.fetch_sub(1, std::memory_order_release);
    return true;
}

CopyCrew::Job::Job(CopyCrew& crew, const Load& piece, std::size_t shares, std::size_t bytes_each)
    : crew_(crew), piece_(piece), unfinished_(shares) {
    std::array<Share*, piece_bytes / share_bytes> offered{};
    for (std::size_t i = 0; i < shares; ++i)
        offered.at(i) = &(shares_.at(i) = {this, i * bytes_each, (i + 1) * bytes_each});
    crew_.shares_.push(std::span(offered).first(shares));
}

CopyCrew::Job::~Job() {
    for (Backoff backoff; unfinished_.load(std::memory_order_acquire) != 0;) {
        if (crew_.help()) continue;
        crew_.shares_.push({});
        backoff.pause();
    }
}

} // namespace ceria::detail
