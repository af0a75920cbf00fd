#include "check/Snapshots.h"

#include "support/Bytes.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <vector>

namespace ceria::detail {

void Snapshots::cut(const Key& at) {
    const auto after = pieces_.lower_bound(at);
    if (after == pieces_.begin()) return;
    auto& [key, left] = *std::prev(after);
    const std::size_t kept = at.second - key.second;
    if (key.first != at.first || kept >= left.bytes) return;
    pieces_.emplace_hint(
        after, at, Piece{left.bytes - kept, {left.expected, left.expected.get() + kept}, left.users, left.is_known});
    left.bytes = kept;
}

template <class Visit>
void Snapshots::for_each_piece(Owner owner, const Region& region, bool fills_gaps, Visit visit) {
    const std::lock_guard lock(mutex_);
    for (std::size_t index = 0; index < region.rows; ++index) {
        const Region row = region.row(index);
        const Key end{address_of(owner), row.end()};
        cut({end.first, row.begin});
        cut(end);
        for (Key at{end.first, row.begin}; at < end;) {
            auto piece = pieces_.lower_bound(at);
            const Key next = piece == pieces_.end() ? end : std::min(piece->first, end);
            if (next != at && !fills_gaps) {
                at = next;
                continue;
            }
            if (next != at) {
                const auto bytes =
                    std::make_shared<std::vector<std::byte>>(pointer_to(at.second), pointer_to(next.second));
                piece = pieces_.emplace_hint(piece, at, Piece{bytes->size(), {bytes, bytes->data()}, 0, true});
            }
            visit(piece->second, pointer_to(at.second), index * region.width + (at.second - row.begin));
            at.second += piece->second.bytes;
            if (piece->second.users == 0) pieces_.erase(piece);
        }
    }
}

void Snapshots::keep(Owner owner, const Region& region) {
    for_each_piece(owner, region, true, [](Piece& piece, const std::byte*, std::size_t) { ++piece.users; });
}

void Snapshots::release(Owner owner, const Region& region) {
    for_each_piece(owner, region, false, [](Piece& piece, const std::byte*, std::size_t) { --piece.users; });
}

std::optional<std::size_t> Snapshots::compare(Owner owner, const Region& region) {
    std::optional<std::size_t> changed;
    for_each_piece(owner, region, false, [&](Piece& piece, const std::byte* actual, std::size_t offset) {
        std::byte* const expected = piece.expected.get();
        if (piece.is_known && std::memcmp(actual, expected, piece.bytes) == 0) return;
        if (std::exchange(piece.is_known, true) && !changed) {
            changed = offset + (std::mismatch(actual, actual + piece.bytes, expected).first - actual);
        }
        std::memcpy(expected, actual, piece.bytes);
    });
    return changed;
}

void Snapshots::record(Owner owner, const Region& region) {
    static_cast<void>(compare(owner, region));
}

void Snapshots::suspend(Owner owner, const Region& region) {
    for_each_piece(owner, region, false, [](Piece& piece, const std::byte*, std::size_t) { piece.is_known = false; });
}

} // namespace ceria::detail
