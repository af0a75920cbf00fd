#include "gpu/RoundBatch.h"

#include "gpu/CommandGraph.h"

#include <cstring>

namespace ceria::detail {

void add_refills(std::span<const std::byte> contents, DeviceAddress to, std::vector<Refill>& refills) {
    for (std::size_t at = 0; at < contents.size(); at += Refill::word) {
        Refill next{to + at, 1};
        std::memcpy(&next.value, &contents[at], Refill::word);
        Refill* const last = refills.empty() ? nullptr : &refills.back();
        if (last != nullptr && last->value == next.value && last->to + last->words * Refill::word == next.to) {
            ++last->words;
        } else {
            refills.push_back(next);
        }
    }
}

void RoundBatch::take_merged(const CommandGraph& replay, DeviceAddress table) {
    merged_table = table;
    replay.for_each<command::Merged>([&](const command::Merged& merged) {
        const DeviceAddress own = table + merged.launch.options.table_offset;
        refills.push_back({own, 1}); // The count of tickets taken.
        if (const std::uint64_t bytes = merged.counters_end - merged.counters_at; bytes != 0)
            refills.push_back({own + merged.counters_at, bytes / Refill::word});
    });
}

} // namespace ceria::detail
