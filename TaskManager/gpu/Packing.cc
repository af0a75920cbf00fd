#include "gpu/Packing.h"

#include <algorithm>

namespace ceria::detail {

namespace {

/// A download may carry this much that nobody wants, to save a command.
constexpr std::size_t largest_download_gap = 4 * KiB;
/// The bus is slow on narrower rows, so those are packed even from pinned memory.
constexpr std::size_t narrowest_direct_row = 512;

/// Packs one command.
class Packer {
public:
    Packer(command::HostCopy& copy, bool is_upload, const PinnedRanges& pinned)
        : copy_(copy), is_upload_(is_upload), pinned_(pinned) {}

    void pack() {
        std::vector<Transfer>& transfers = copy_.transfers;
        const auto lower = [](const Transfer& a, const Transfer& b) { return a.device < b.device; };
        if (!std::is_sorted(transfers.begin(), transfers.end(), lower))
            std::sort(transfers.begin(), transfers.end(), lower);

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

private:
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
        if (copy_.pieces.empty()) return false;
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
};

} // namespace

void pack_copies(CommandGraph& graph, const PinnedRanges& pinned) {
    for (Command& command : graph.commands) {
        if (command::HostCopy* const copy = command.host_copy())
            Packer(*copy, std::holds_alternative<command::Upload>(command.work), pinned).pack();
    }
}

} // namespace ceria::detail
