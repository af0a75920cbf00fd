#include "ScriptedMerge.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <stdexcept>
#include <vector>

namespace ceria::test {

namespace {

using namespace detail::merged;

void require(bool holds, const char* fault) {
    if (!holds) throw std::logic_error(fault);
}

template <class T>
T read_at(std::span<std::byte> table, std::size_t at) {
    require(at + sizeof(T) <= table.size() && at % alignof(T) == 0, "a merged launch reads outside its table");
    T value;
    std::memcpy(&value, &table[at], sizeof value);
    return value;
}

TicketEntry ticket_of(std::span<std::byte> table, std::uint32_t number) {
    return read_at<TicketEntry>(table, first_ticket_at + number * sizeof(TicketEntry));
}

bool may_start(std::span<std::byte> table, const Record& record) {
    for (std::uint32_t i = 0; i < record.waits; ++i) {
        const auto wait = read_at<Wait>(table, record.waits_at + i * sizeof(Wait));
        if (read_at<std::uint32_t>(table, wait.counter_at) < wait.ended_groups) return false;
    }
    return true;
}

} // namespace

void run_merged_table(std::span<std::byte> table, const detail::MergedLaunch& launch, std::minstd_rand& random,
                      const RunRecord& run) {
    require(read_at<std::uint32_t>(table, 0) == 0, "a merged launch's table has been used before");
    table[0] = std::byte{1};
    // Each step looks through the resident groups, so there are never very many.
    const std::size_t room = random() % 4 == 0 ? 1 + random() % 3 : 256;
    std::map<std::uint32_t, std::set<std::uint32_t>> unfinished; // The groups that have run, by record.
    std::vector<TicketEntry> resident;
    for (std::uint32_t taken = 0; taken < launch.groups || !resident.empty();) {
        while (resident.size() < room && taken < launch.groups) resident.push_back(ticket_of(table, taken++));
        // The latest group that can start is the likeliest to show a missing wait.
        const auto can_start = [&](const TicketEntry& one) {
            return may_start(table, read_at<Record>(table, one.record_at));
        };
        const auto skipped = static_cast<std::ptrdiff_t>(random() % 2 == 0 ? 0 : random() % resident.size());
        auto next = std::find_if(resident.rbegin() + skipped, resident.rend(), can_start);
        if (next == resident.rend()) next = std::find_if(resident.rbegin(), resident.rend(), can_start);
        require(next != resident.rend(), "a merged launch hangs");

        const auto record = read_at<Record>(table, next->record_at);
        const std::size_t groups = std::size_t{record.groups[0]} * record.groups[1] * record.groups[2];
        require(record.threads <= record.kept && record.kept <= launch.threads, "a work-group lacks threads");
        require(record.waits == 0 || launch.options.has_waits != 0, "work-groups wait without tickets");
        require(record.next_at == 0 || (groups == 1 && record.kept >= warp_size), "a strand cannot go on");
        require(unfinished[next->record_at].insert(next->group).second, "a work-group runs twice");
        if (unfinished[next->record_at].size() == groups) {
            run(record, &table[next->record_at + sizeof record]);
            unfinished.erase(next->record_at);
        }
        if (record.counter_at != 0) {
            const std::uint32_t ended = read_at<std::uint32_t>(table, record.counter_at) + 1;
            std::memcpy(&table[record.counter_at], &ended, sizeof ended);
        }
        if (record.next_at == 0) {
            resident.erase(std::prev(next.base()));
            continue;
        }
        const auto follower = read_at<Record>(table, next->record_at = record.next_at);
        require(follower.waits == 0 && follower.kept == record.kept, "a strand cannot go on");
    }
    require(unfinished.empty(), "a task lacks a work-group");
}

bool drop_a_wait(std::span<std::byte> table, const detail::MergedLaunch& launch) {
    for (std::uint32_t number = launch.groups; number-- > 0;) {
        const std::uint32_t at = ticket_of(table, number).record_at;
        auto record = read_at<Record>(table, at);
        if (record.waits == 0) continue;
        --record.waits;
        std::memcpy(&table[at], &record, sizeof record);
        return true;
    }
    return false;
}

} // namespace ceria::test
