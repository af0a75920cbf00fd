#pragma once

#include "graph/Access.h"
#include "graph/Node.h"
#include "graph/RegionGrid.h"
#include "support/IndexTable.h"
#include "support/SpinLock.h"

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <vector>

namespace ceria::detail {

/// The ranges by which express tasks have named one Buffer, each with its latest use and with its rivals. So a range
/// that comes again costs one look-up, whatever its shape, and nothing is cut.
class Ledger {
public:
    static constexpr std::uint32_t none = IndexTable::none;

    enum class Claim : std::uint8_t { read, write, reduce };

    struct Use {
        std::uint64_t serial = 0;
        CommandNumber command = 0;
        std::uint32_t earlier = none; ///< Of a read: the one before it in its list, among those that `Ledgers` keeps.
    };

    /// One range, as it is claimed in one way. A processor fetches its two cache lines together.
    struct alignas(2 * cache_line) Entry { // NOLINT(bugprone-exception-escape): its moves throw nothing
        Region region;
        std::uint64_t checked_in = 0; ///< The opening of the Buffer in which its bytes were last found at home.
        Claim claim = Claim::read;
        bool is_news = false;     ///< The segments do not show its bytes as written, and have yet to be told.
        std::uint32_t covers = 0; ///< So many of its rivals, which come first, write all of its bytes.
        /// The other entries that share bytes with it, unless both only read.
        boost::container::small_vector<std::uint32_t, 10> rivals;
    };

    /// For the Buffer that begins there.
    explicit Ledger(std::uintptr_t base = 0) : base_(base) {}

    [[nodiscard]] static Claim claim_of(const Access& access) {
        return !access.writes ? Claim::read : access.mode == Mode::reduce ? Claim::reduce : Claim::write;
    }

    [[nodiscard]] Entry& operator[](std::uint32_t index) { return entries_[index]; }
    [[nodiscard]] Use& latest(std::uint32_t index) { return latest_[index]; }
    /// Call it a little before `end_guess`, which takes its result.
    [[nodiscard]] std::uint32_t begin_guess(const Access& access) const {
        return by_range_.begin_guess(hash_of(access.begin(), access.bytes, claim_of(access)));
    }
    /// What `find` is likely to give, which it starts to pull into the cache.
    [[nodiscard]] std::uint32_t end_guess(std::uint32_t begun) const {
        const std::uint32_t index = by_range_.end_guess(begun);
        const std::size_t place = index == none ? 0 : index;
        prefetch_lines<2>(entries_.data() + place);
        prefetch_lines<1>(latest_.data() + place);
        return index;
    }
    /// The entry for an ordered range, or `none`. `guessed` may be any number.
    [[nodiscard, gnu::always_inline]] std::uint32_t find(const Access& access, std::uint32_t guessed = none) const {
        const Claim claim = claim_of(access);
        const auto is_its_entry = [&](std::uint32_t index) {
            const Entry& entry = entries_[index];
            return entry.claim == claim &&
                   (access.has_gaps() ? entry.region == access.particulars->region
                                      : entry.region.begin == access.begin() && entry.region.width == access.bytes &&
                                            !entry.region.has_gaps());
        };
        if (guessed < entries_.size() && is_its_entry(guessed)) [[likely]]
            return guessed;
        return by_range_.find(hash_of(access.begin(), access.bytes, claim), is_its_entry);
    }
    /// Adds one that `find` lacks. Returns `none` if so many overlap that segments would serve better.
    std::uint32_t add(const Access& access);
    /// The entries that would be the rivals of such a one. The result lasts until the next call.
    const std::vector<std::uint32_t>& rivals_of(const Region& region, Claim claim);

    /// A measure of its memory, and of what it would cost to build again.
    [[nodiscard]] std::size_t weight() const { return entries_.size() + rivalries_ / rivalries_to_an_entry; }
    /// Drops the entries whose latest use has that serial or a lower one. The others get new indices.
    void keep_after(std::uint64_t serial);

private:
    static constexpr std::size_t rivalries_to_an_entry = 16;

    static std::uint64_t hash_of(std::uintptr_t begin, std::size_t bytes, Claim claim) {
        return begin + (bytes * 4 + static_cast<std::size_t>(claim)) * 0xD6E8FEB86659FD93;
    }
    [[nodiscard]] Region within(Region region) const {
        region.begin -= base_;
        return region;
    }
    std::uint32_t add_with_rivals(Entry entry, const Use& latest);

    std::vector<Entry> entries_;
    std::vector<Use> latest_; ///< Of each entry. They are apart, since they are all that is read of a rival.
    IndexTable by_range_;
    std::uintptr_t base_;
    std::size_t rivalries_ = 0;
    RegionGrid reads_;
    RegionGrid writes_;
    std::vector<std::uint32_t> found_;
};

} // namespace ceria::detail
