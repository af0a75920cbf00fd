#include "schedule/CopyWriter.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ceria::detail {

namespace {

/// An upload shares a packed copy with others, where a move within the device is a command of its own.
constexpr std::size_t largest_repeated_upload = 16 * KiB;

constexpr std::array<std::byte, 1> zero{};

/// Whether two transfers are parts of one wider one.
bool continues(const Transfer& last, const Transfer& next) {
    if (last.rows != next.rows || last.is_repeat != next.is_repeat) return false;
    if (last.rows == 1) return last.host + last.bytes == next.host && last.device + last.bytes == next.device;
    return last.host_pitch == next.host_pitch && last.device_pitch == next.device_pitch &&
           last.host + last.width() == next.host && last.device + last.width() == next.device &&
           last.width() + next.width() <= std::min(last.host_pitch, last.device_pitch);
}

/// Widens the last transfer where it can.
[[gnu::always_inline]] inline void append(std::vector<Transfer>& transfers, const Transfer& transfer) {
    if (transfers.empty() || !continues(transfers.back(), transfer)) {
        prefetch_ahead(transfers);
        return transfers.push_back(transfer);
    }
    Transfer& last = transfers.back();
    last.needs_staging |= transfer.needs_staging;
    last.bytes += transfer.bytes;
    if (last.rows > 1 && last.width() == last.host_pitch && last.host_pitch == last.device_pitch) last.rows = 1;
}

/// Visits each plane of a segment's region whole if both copies have its rows evenly spaced, and else row by row.
template <class Visit>
[[gnu::always_inline]] inline void for_each_even_part(const Region& region, const Copy& a, const Copy& b, Visit visit) {
    for (std::size_t index = 0; index < region.planes; ++index) {
        const Region plane = region.plane(index);
        const bool is_even = !plane.has_gaps() || (a.pitch_of(plane) != 0 && b.pitch_of(plane) != 0);
        for (std::size_t row = 0; row < (is_even ? 1 : plane.rows); ++row) visit(is_even ? plane : plane.row(row));
    }
}

inline Transfer transfer_of(const Region& part, const Copy& copy) {
    return {.device = copy.at(part.begin),
            .host = pointer_to(part.begin),
            .bytes = part.bytes(),
            .rows = part.rows,
            .host_pitch = part.pitch,
            .device_pitch = part.has_gaps() ? copy.pitch_of(part) : 0};
}

} // namespace

void CopyWriter::follow_moves(const Segment& segment) {
    const auto is_moved_to = [&](const Copy* holder) {
        return holder->was_moved_to && holder->device == device_ && holder->moved_in == list().number;
    };
    if (std::ranges::none_of(segment.residence.holders, is_moved_to) || moves_.follow(segment.region())) return;
    for (const Copy* holder : segment.residence.holders) {
        if (is_moved_to(holder)) commands_.follow(holder->moved_by);
    }
}

std::uint64_t CopyWriter::bring(Segment& segment, Copy& copy) {
    Copy* const own = Directory::holder_on(segment, device_);
    Copy* const source = own != nullptr ? own : directory_.holder_on_peer(segment, device_);
    const Region region = segment.region();
    const std::uint32_t padding = segment.begin == copy.begin ? copy.allocation.padding : 0;
    std::uint64_t uploaded = 0;
    if (segment.residence.is_zero) {
        const bool is_packed = !region.has_planes() && copy.pitch_of(region) == region.width;
        for (std::size_t row = 0; row < (is_packed ? 1 : region.rows); ++row) {
            fill(copy.at(region.row(row).begin), is_packed ? region.bytes() : region.width, row == 0 ? padding : 0,
                 zero);
        }
    } else if (source == nullptr || (region.bytes() <= largest_repeated_upload && directory_.is_home(segment))) {
        for_each_even_part(region, copy, copy, [&](const Region& part) {
            Transfer transfer = transfer_of(part, copy);
            if (part.begin == region.begin) transfer.padding = padding;
            append(commands_.uploads(), transfer);
        });
        list().work.bytes_uploaded += uploaded = region.bytes();
    } else {
        for_each_even_part(region, copy, *source, [&](const Region& part) { move(part, copy, *source); });
        finder_.pin(*source);
        list().pins_peers = list().pins_peers || own == nullptr;
        list().work.bytes_copied += region.bytes();
    }
    Directory::add_holder(segment, copy);
    // Else a range that grows step by step would keep every one of its earlier copies.
    if (own != nullptr && !own->is_home && !own->has_gaps && copy.spans(own->region()))
        directory_.remove_holder(segment, *own);
    return uploaded;
}

void CopyWriter::move(const Region& region, Copy& to, const Copy& from) {
    const CommandIndex index = commands_.move();
    moves_.add(region, index);
    // If the log gives up, the copy's users follow the last of its moves.
    to.moved_by = to.was_moved_to && to.moved_in == list().number ? commands_.order(to.moved_by, index) : index;
    to.was_moved_to = true;
    to.moved_in = list().number;

    using Run = command::Move::Run;
    std::vector<Run>& runs = std::get<command::Move>(commands_[index].work).runs;
    const Run next{to.at(region.begin),
                   from.at(region.begin),
                   {region.width, region.rows, to.pitch_of(region), from.pitch_of(region)},
                   from.device == device_ ? Run::no_peer : from.device};
    if (!runs.empty()) {
        Run& last = runs.back();
        // Only within one copy, since a move into another may be waiting for this one's bytes.
        const bool is_within = last.to >= to.allocation.address && last.from >= from.allocation.address;
        if (is_within && last.peer == next.peer && last.rect.rows == 1 && region.rows == 1 &&
            last.to + last.rect.width == next.to && last.from + last.rect.width == next.from) {
            last.rect.width += region.width;
            return;
        }
    }
    runs.push_back(next);
}

void CopyWriter::fetch(Segment& segment) {
    Copy& copy = *Directory::holder_on(segment, device_);
    const bool is_idle = copy.pins == 0;
    finder_.pin(copy);
    download(segment, is_idle ? commands_.early_downloads() : commands_.downloads());
}

void CopyWriter::download(Segment& segment, std::vector<Transfer>& transfers) {
    const Copy& copy = *Directory::holder_on(segment, device_);
    for_each_even_part(segment.region(), copy, copy, [&](const Region& part) {
        Transfer transfer = transfer_of(part, copy);
        transfer.needs_staging = directory_.is_arriving(segment);
        transfer.is_repeat = segment.residence.home_after == list().number;
        append(transfers, transfer);
    });
    list().work.bytes_downloaded += segment.bytes();
    segment.residence.home_after = list().number;
    segment.residence.is_stale = segment.residence.is_blank_on_host = false;
}

void CopyWriter::upload(const Copy& copy, std::byte* from) {
    commands_.uploads().push_back({copy.allocation.address, from, copy.allocation.bytes, copy.allocation.padding});
    list().work.bytes_uploaded += copy.allocation.bytes;
}

void CopyWriter::upload_table(const Copy& copy, std::span<const std::byte> table) {
    commands_.uploads().push_back(
        {copy.allocation.address, const_cast<std::byte*>(table.data()), table.size(), copy.allocation.padding});
}

void CopyWriter::download(std::byte* to, const Copy& copy) {
    commands_.downloads().push_back({copy.allocation.address, to, copy.allocation.bytes});
    list().work.bytes_downloaded += copy.allocation.bytes;
}

void CopyWriter::fill(DeviceAddress to, std::uint64_t bytes, std::uint32_t padding,
                      std::span<const std::byte> pattern) {
    if (to.arena() != 0 && (!std::has_single_bit(pattern.size()) || pattern.size() > widest_alignment)) {
        // The device cannot repeat this pattern, so packing does.
        commands_.uploads().push_back({.device = to,
                                       .host = const_cast<std::byte*>(pattern.data()),
                                       .bytes = bytes,
                                       .padding = padding,
                                       .rows = bytes / pattern.size(),
                                       .device_pitch = pattern.size()});
        return;
    }
    std::vector<command::Fill::Run>& runs = commands_.fills();
    for (command::Fill::Run& earlier : std::span(runs).last(std::min(runs.size(), use_count))) {
        if (to.arena() != 0 && earlier.to + earlier.bytes + padding == to &&
            std::ranges::equal(earlier.pattern, pattern)) {
            earlier.bytes += padding + bytes;
            return;
        }
    }
    runs.push_back({to, bytes, pattern});
}

} // namespace ceria::detail
