#include "gpu/Packing.h"

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

namespace ceria::detail {

namespace {

/// A download may carry this much that nobody wants, to save a command.
constexpr std::size_t largest_download_gap = 4 * KiB;
/// The bus is slow on narrower rows, so those are packed even from pinned memory.
constexpr std::size_t narrowest_direct_row = 512;

void sort_by_device(std::span<Transfer> transfers) {
    const auto lower = [](const Transfer& a, const Transfer& b) { return a.device < b.device; };
    if (!std::is_sorted(transfers.begin(), transfers.end(), lower))
        std::sort(transfers.begin(), transfers.end(), lower);
}

/// From a transfer's first byte to its last, where its rows are that far apart.
std::uint64_t reach_of(const Transfer& transfer, std::uint64_t pitch) {
    return (transfer.rows - 1) * pitch + transfer.width();
}

bool may_share_host_bytes(std::vector<Transfer> transfers) {
    std::ranges::sort(transfers, {}, &Transfer::host);
    const auto reaches = [](const Transfer& a, const Transfer& b) {
        return a.host + reach_of(a, a.host_pitch) > b.host;
    };
    return std::ranges::adjacent_find(transfers, reaches) != transfers.end();
}

void add_rows(const Transfer& transfer, std::vector<Transfer>& rows) {
    for (std::uint64_t row = 0; row < transfer.rows; ++row) {
        rows.push_back({transfer.device + row * transfer.device_pitch, transfer.host + row * transfer.host_pitch,
                        transfer.width(), row == 0 ? transfer.padding : 0, transfer.needs_staging});
    }
}

/// Turns rectangles that fill each other's gaps into rows, which then join into runs. An array that boxes have cut
/// would otherwise take hundreds of commands. Both lists are sorted.
std::vector<Transfer> unstack_interlocking(std::span<const Transfer> all, bool is_upload) {
    std::vector<Transfer> result;
    for (auto first = all.begin(), last = first; first != all.end(); first = last) {
        DeviceAddress end = first->device + 1;
        std::uint64_t bytes = 0;
        std::uint64_t widest_gap = 0;
        bool is_as_on_host = true;
        for (; last != all.end() && last->device < end; ++last) {
            end = std::max(end, last->device + reach_of(*last, last->device_pitch));
            bytes += last->bytes;
            if (last->rows == 1) continue;
            widest_gap = std::max(widest_gap, last->device_pitch - last->width());
            is_as_on_host = is_as_on_host && last->host_pitch == last->device_pitch;
        }
        const std::uint64_t span = end.offset() - first->device.offset();
        const bool may_skip_gaps = !is_upload && widest_gap <= largest_download_gap;
        const bool unstacks = is_as_on_host && last - first > 1 && bytes * (may_skip_gaps ? 2 : 1) >= span;
        for (const Transfer& one : std::span(first, last)) unstacks ? add_rows(one, result) : result.push_back(one);
    }
    sort_by_device(result);
    return result;
}

/// Packs one command.
class Packer {
public:
    Packer(command::HostCopy& copy, bool is_upload, const PinnedRanges& pinned)
        : copy_(copy), is_upload_(is_upload), pinned_(pinned) {}

    /// Pieces land in their order, but the parts of one in any. So a download that replaces an older one goes last.
    void pack() {
        const std::span<Transfer> all = copy_.transfers;
        if (std::ranges::none_of(all, &Transfer::is_repeat)) return pack_in_any_order(all);
        const std::span repeats(std::stable_partition(all.begin(), all.end(), std::not_fn(&Transfer::is_repeat)),
                                all.end());
        pack_in_any_order(all.first(all.size() - repeats.size()));
        if (!may_share_host_bytes({repeats.begin(), repeats.end()})) return pack_in_any_order(repeats);
        for (Transfer& repeat : repeats) pack_in_any_order({&repeat, 1});
    }

private:
    void pack_in_any_order(std::span<Transfer> transfers) {
        closed_pieces_ = copy_.pieces.size();
        sort_by_device(transfers);
        std::vector<Transfer> unstacked;
        if (std::ranges::any_of(transfers, [](const Transfer& one) { return one.rows > 1; }))
            transfers = unstacked = unstack_interlocking(transfers, is_upload_);

        for (std::size_t next = 0; next < transfers.size();) {
            Transfer run = transfers[next++];
            if (run.rows > 1) {
                add_rectangle(run);
                continue;
            }
            for (; next < transfers.size() && continues(run, transfers[next]); ++next) {
                run.bytes += transfers[next].bytes;
                run.needs_staging |= transfers[next].needs_staging;
            }
            add_run(run);
        }
    }

    static bool continues(const Transfer& run, const Transfer& next) {
        return next.rows == 1 && next.device == run.device + run.bytes && next.host == run.host + run.bytes;
    }

    /// An array that is pinned in place has its first and last bytes outside the pinned pages.
    void add_run(const Transfer& run) {
        if (run.needs_staging || run.bytes < smallest_direct_copy) return add_staged(run);
        const auto [begin, end] = pinned_.part_of(address_of(run.host), run.bytes);
        if (end - begin < smallest_direct_copy) return add_staged(run);
        const std::uint64_t head = begin - address_of(run.host);
        const std::uint64_t tail = end - address_of(run.host);
        add_staged({run.device, run.host, head, run.padding});
        copy_.pieces.push_back({run.device + head, end - begin, run.host + head});
        add_staged({run.device + tail, run.host + tail, run.bytes - tail});
    }

    void add_rectangle(const Transfer& transfer) {
        const std::uint64_t width = transfer.width();
        const bool is_worth_a_command = transfer.bytes >= smallest_direct_copy && width >= narrowest_direct_row;
        if (is_worth_a_command && !transfer.needs_staging && transfer.host_pitch != 0 &&
            pinned_.holds(address_of(transfer.host), (transfer.rows - 1) * transfer.host_pitch + width)) {
            return copy_.pieces.push_back({transfer.device, transfer.bytes, transfer.host, 0, 0, transfer.rows,
                                           transfer.host_pitch, transfer.device_pitch});
        }

        const bool is_rectangular = transfer.device_pitch != width && width <= piece_bytes;
        for (std::uint64_t row = 0; row < transfer.rows; ++row) {
            const Transfer run{transfer.device + row * transfer.device_pitch, transfer.host + row * transfer.host_pitch,
                               width, row == 0 ? transfer.padding : 0};
            if (!is_rectangular) {
                add_staged(run);
                continue;
            }
            if (row == 0 || copy_.pieces.back().bytes + width > piece_bytes) {
                Piece& piece = start_piece(run.device);
                piece.host_pitch = width;
                piece.device_pitch = transfer.device_pitch;
            }
            add_part(run.host, copy_.pieces.back().bytes, width);
            copy_.pieces.back().rows = copy_.pieces.back().parts;
        }
    }

    void add_staged(Transfer transfer) {
        // An upload may write only bytes that are its own, but a download may read any.
        const std::uint64_t largest_gap = is_upload_ ? transfer.padding : largest_download_gap;
        while (transfer.bytes != 0) {
            if (!last_piece_reaches(transfer.device, largest_gap)) start_piece(transfer.device);
            const std::uint64_t offset = transfer.device.offset() - copy_.pieces.back().device.offset();
            const std::uint64_t bytes = std::min(transfer.bytes, piece_bytes - offset);
            add_part(transfer.host, offset, bytes);
            transfer = {transfer.device + bytes, transfer.host + bytes, transfer.bytes - bytes};
        }
    }

    [[nodiscard]] bool last_piece_reaches(DeviceAddress address, std::uint64_t largest_gap) const {
        if (copy_.pieces.size() == closed_pieces_) return false;
        const Piece& last = copy_.pieces.back();
        const DeviceAddress end = last.device + last.bytes;
        return last.pinned == nullptr && last.device_pitch == 0 && end <= address && address <= end + largest_gap &&
               address < last.device + piece_bytes;
    }

    Piece& start_piece(DeviceAddress address) {
        return copy_.pieces.emplace_back(Piece{address, 0, nullptr, static_cast<std::uint32_t>(copy_.parts.size())});
    }

    void add_part(std::byte* host, std::uint64_t offset, std::uint64_t bytes) {
        copy_.parts.push_back({host, static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(bytes)});
        ++copy_.pieces.back().parts;
        copy_.pieces.back().bytes = offset + bytes;
    }

    command::HostCopy& copy_;
    bool is_upload_;
    const PinnedRanges& pinned_;
    std::size_t closed_pieces_ = 0; ///< So many of the first take no more parts.
};

} // namespace

void pack_copies(CommandGraph& graph, const PinnedRanges& pinned) {
    for (Command& command : graph.commands) {
        if (command::HostCopy* const copy = command.host_copy())
            Packer(*copy, std::holds_alternative<command::Upload>(command.work), pinned).pack();
    }
}

} // namespace ceria::detail
