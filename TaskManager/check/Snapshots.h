#pragma once

#include "graph/Region.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace ceria::detail {

/// What lent and adopted memory should hold, so that a change that no task made shows. Thread-safe.
///
/// Bytes are kept under an owner: the task among whose children they are lent, null for the program, or an adopted
/// array's Space. Calls pass over bytes that are not kept.
class Snapshots {
public:
    using Owner = const void*;

    /// Counts one more user of the bytes, and records those that had none.
    void keep(Owner owner, const Region& region);
    void release(Owner owner, const Region& region);

    /// The offset in the region of the first byte that has changed, if any has. It then records them anew, so that one
    /// change is found once.
    std::optional<std::size_t> compare(Owner owner, const Region& region);
    void record(Owner owner, const Region& region);
    /// The bytes may change freely until they are next compared or recorded.
    void suspend(Owner owner, const Region& region);

private:
    struct Piece {
        std::size_t bytes;
        std::shared_ptr<std::byte> expected;
        std::size_t users = 0;
        bool is_known = false;
    };
    using Key = std::pair<std::uintptr_t, std::uintptr_t>; ///< The owner, and the first byte.
    using Pieces = std::map<Key, Piece>;

    void cut(const Key& at);
    /// Calls `visit(piece, its first byte, its offset in the region)`, and drops the pieces that have no users then.
    template <class Visit>
    void for_each_piece(Owner owner, const Region& region, bool fills_gaps, Visit visit);

    std::mutex mutex_;
    Pieces pieces_;
};

} // namespace ceria::detail
