#pragma once

#include <ceria/mpi/Cluster.h>

#include <boost/container_hash/hash.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

namespace ceria::mpi::detail {

/// The calls that this rank has made, as a digest that the ranks compare. To say where they differ, it also lists the
/// first calls since they last agreed.
class Journal {
public:
    /// Those from `scatter` on are waits.
    enum class Call : std::uint8_t { allocate, spawn, drop_copies, scatter, gather, all_gather, wait_all, end };

    struct Entry {
        std::uint64_t digest; ///< Of the calls up to this one.
        Call call;
        Place place;
    };

    struct Progress {
        std::uint64_t calls = 0;
        std::uint64_t digest = 0;
    };

    static constexpr std::size_t most_entries = 65536;

    /// Adds to the digest of the call that `finish` will end.
    template <class... Words>
    void note(Words... words) {
        // Each step on the digest must wait for the one before, so the words are first joined apart from it.
        constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
        std::uint64_t joined = 0;
        ((joined = joined * odd + static_cast<std::uint64_t>(words)), ...);
        boost::hash_combine(digest_, joined);
    }

    void finish(Call call, Place place);
    void note_agreement();

    [[nodiscard]] std::uint64_t digest() const { return digest_; }
    [[nodiscard]] std::uint64_t calls() const { return latest_.calls; }
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

    // Other threads may call only these.
    [[nodiscard]] Progress progress() const;
    /// It has made calls since the ranks last agreed, and none was a wait.
    [[nodiscard]] bool is_between_waits() const;
    /// Whether a rank that has come so far is sure to have made other calls.
    [[nodiscard]] bool contradicts(Progress other) const;

private:
    std::size_t digest_ = 0;
    mutable std::mutex lock_; ///< For changing what is below, and for other threads to read it.
    Progress latest_;
    std::uint64_t agreed_ = 0; ///< The calls before `entries_`.
    bool is_waiting_ = false;
    std::vector<Entry> entries_;
};

} // namespace ceria::mpi::detail
