#include "gpu/MergedTable.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ceria::detail {

namespace {

using merged::Record;

/// These bound a table to a few megabytes, besides its records.
constexpr std::size_t most_tickets = std::size_t{1} << 18;
constexpr std::size_t most_waits = std::size_t{1} << 18;

/// For places in a table, which all fit 32 bits.
std::uint32_t aligned(std::size_t place, std::size_t alignment) {
    return static_cast<std::uint32_t>(round_up(place, alignment));
}

template <class T>
void put(std::byte* to, const T& value) {
    std::memcpy(to, &value, sizeof value);
}

/// Calls `visit` with the place of each `local` argument, and returns where the last ends.
template <class Visit>
std::uint64_t lay_out_locals(const command::Launch& launch, Visit visit) {
    const Signature& kernel = launch.kernel->signature;
    std::uint64_t end = kernel.part.shared_bytes;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
        if (kernel.parameters[i].space != AddressSpace::local) continue;
        end = round_up(end, std::max(16U, kernel.parameters[i].data_alignment));
        visit(static_cast<std::uint32_t>(end));
        end += launch.operands[i].bytes;
    }
    return end;
}

/// The first warp fetches each next record, so all of it stays in a strand.
std::uint32_t width_of_strand(const MergedTable::Candidate& head) {
    return std::max(head.threads, merged::warp_size);
}

/// Spare threads wait at a barrier for the next task, so the kernel must have none that would count them.
bool fits_strand(const MergedTable::Candidate& member, std::uint32_t width) {
    const MergePart::Sync sync = member.launch->kernel->signature.part.sync;
    return member.groups == 1 &&
           (sync == MergePart::Sync::never ? member.threads <= width
                                           : sync == MergePart::Sync::all_alike && member.threads == width);
}

} // namespace

std::uint64_t MergedTable::shared_bytes_of(const command::Launch& launch) {
    return lay_out_locals(launch, [](std::uint32_t /*place*/) {});
}

std::uint32_t MergedTable::record_bytes_of(const Signature& kernel) {
    const std::size_t locals = std::ranges::count(kernel.parameters, AddressSpace::local, &KernelParameter::space);
    return aligned(sizeof(Record) + kernel.row_size + locals * sizeof(std::uint32_t), Record::chunk);
}

void MergedTable::clear() {
    members_.clear();
    waits_.clear();
    launch_ = {};
}

bool MergedTable::take_arenas(const command::Launch& launch) {
    auto bases = launch_.bases;
    for (const Operand& operand : launch.operands) {
        const std::uint32_t arena = operand.address.arena();
        if (arena == 0) continue;
        auto* const base = std::ranges::find_if(bases, [&](std::uint32_t one) { return one == arena || one == 0; });
        if (base == bases.end()) return false;
        *base = arena;
    }
    launch_.bases = bases;
    return true;
}

bool MergedTable::may_go_on_to(const Member& member, std::span<const MemberIndex> earlier) const {
    if (earlier.empty()) return false;
    const Member& last = members_[std::ranges::max(earlier)];
    const auto is_in_strand = [&](MemberIndex other) { return members_[other].head == last.head; };
    return last.head != nobody && last.next == nobody && std::ranges::all_of(earlier, is_in_strand) &&
           fits_strand(member, width_of_strand(members_[last.head]));
}

bool MergedTable::add(const Candidate& candidate, std::span<const MemberIndex> earlier) {
    if (launch_.groups + candidate.groups > most_tickets || waits_.size() + earlier.size() > most_waits ||
        !take_arenas(*candidate.launch))
        return false;
    const auto index = static_cast<MemberIndex>(members_.size());
    Member member{candidate};
    member.record_bytes = record_bytes_of(candidate.launch->kernel->signature);
    if (may_go_on_to(member, earlier)) {
        Member& last = members_[std::ranges::max(earlier)];
        last.next = index;
        member.head = last.head;
        member.depth = last.depth;
    } else {
        if (fits_strand(member, width_of_strand(member))) member.head = index;
        member.first_wait = static_cast<std::uint32_t>(waits_.size());
        member.waits = static_cast<std::uint32_t>(earlier.size());
        for (const MemberIndex other : earlier) {
            waits_.push_back(other);
            members_[other].is_awaited = true;
            member.depth = std::max(member.depth, members_[other].depth + 1);
        }
        launch_.groups += member.groups;
    }
    launch_.threads = std::max(launch_.threads, aligned(member.threads, merged::warp_size));
    launch_.shared_bytes = std::max(launch_.shared_bytes, member.shared_bytes);
    launch_.options.chunks =
        std::max(launch_.options.chunks, static_cast<std::uint16_t>(member.record_bytes / Record::chunk));
    members_.push_back(member);
    return true;
}

command::Merged MergedTable::write(AlignedBytes& bytes, bool is_timed) {
    command::Merged command{launch_, {}};
    command.counters_at =
        aligned(merged::first_ticket_at + launch_.groups * sizeof(merged::TicketEntry), widest_alignment);
    std::uint32_t end = command.counters_at;
    for (Member& member : members_) {
        if (member.is_awaited || is_timed) member.counter_at = std::exchange(end, end + sizeof(merged::Counter));
        if (is_timed) command.members.push_back(member.command);
        command.depth = std::max(command.depth, member.depth);
    }
    command.counters_end = end;
    const std::uint32_t waits_at = aligned(end, widest_alignment);
    end = aligned(waits_at + waits_.size() * sizeof(merged::Wait), Record::chunk);
    for (Member& member : members_)
        member.record_at = std::exchange(end, end + member.record_bytes * member.launch->tasks);

    // Each record is fetched as if it were the longest.
    const std::size_t offset = round_up(bytes.size(), widest_alignment);
    bytes.resize(offset + end + Record::most_bytes);
    std::byte* const table = bytes.data() + offset;
    for (std::size_t i = 0; i < waits_.size(); ++i) {
        const Member& awaited = members_[waits_[i]];
        put(table + waits_at + i * sizeof(merged::Wait), merged::Wait{awaited.counter_at, awaited.groups});
    }
    std::byte* tickets = table + merged::first_ticket_at;
    for (MemberIndex index = 0; index < members_.size(); ++index) write_records(index, waits_at, table, tickets);

    merged::Options& options = command.launch.options;
    options.table_offset = offset;
    options.has_waits = waits_.empty() ? 0 : 1;
    options.is_timed = is_timed ? 1 : 0;
    return command;
}

void MergedTable::write_records(MemberIndex index, std::uint32_t waits_at, std::byte* table,
                                std::byte*& tickets) const {
    const Member& member = members_[index];
    const bool follows = member.head != nobody && member.head != index;
    for (std::uint32_t task = 0; task < member.launch->tasks; ++task) {
        const std::uint32_t at = member.record_at + task * member.record_bytes;
        Record record = member.ranges[member.ranges.size() == 1 ? 0 : task];
        record.kept = follows || member.next != nobody
                          ? static_cast<std::uint16_t>(width_of_strand(members_[member.head]))
                          : record.threads;
        record.counter_at = member.counter_at;
        record.next_at = member.next == nobody ? 0 : members_[member.next].record_at;
        record.waits_at = waits_at + member.first_wait * std::uint32_t{sizeof(merged::Wait)};
        record.waits = member.waits;
        put(table + at, record);
        write_row(*member.launch, task, table + at + sizeof record);
        if (follows) continue;

        constexpr unsigned bits = merged::TicketEntry::bits_a_dimension;
        for (std::uint32_t z = 0; z < record.groups[2]; ++z) {
            for (std::uint32_t y = 0; y < record.groups[1]; ++y) {
                for (std::uint32_t x = 0; x < record.groups[0]; ++x, tickets += sizeof(merged::TicketEntry))
                    put(tickets, merged::TicketEntry{at, (z << bits | y) << bits | x});
            }
        }
    }
}

void MergedTable::write_row(const command::Launch& launch, std::uint32_t task, std::byte* to) const {
    const Signature& kernel = launch.kernel->signature;
    std::memcpy(to, &launch.rows[std::size_t{task} * kernel.row_size], kernel.row_size);
    bool has_locals = false;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
        has_locals = has_locals || kernel.parameters[i].space == AddressSpace::local;
        const std::uint32_t arena = launch.operands[i].address.arena();
        if (arena == 0) continue;
        // The cards that merge, and their hosts, put the highest byte last.
        to[kernel.parameters[i].row_offset + merged::base_shift / 8] =
            static_cast<std::byte>(std::ranges::find(launch_.bases, arena) - launch_.bases.begin() + 1);
    }
    to += kernel.row_size;
    if (has_locals)
        lay_out_locals(launch, [&](std::uint32_t place) { put(std::exchange(to, to + sizeof place), place); });
}

} // namespace ceria::detail
