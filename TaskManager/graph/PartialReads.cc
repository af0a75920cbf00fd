#include "graph/PartialReads.h"

#include "graph/Task.h"
#include "support/Pruning.h"

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

bool meets(const Access& access, const Segment& segment) {
    return access.is_ordered() && access.begin() < segment.end && segment.begin < access.end();
}

void drop_strangers(Segment& segment) {
    const auto is_stranger = [&](const Segment::Reader& reader) {
        const auto names_it = [&](const Access& access) { return meets(access, segment); };
        return reader.task->node.reads_loosely && std::ranges::none_of(reader.task->accesses, names_it);
    };
    auto& readers = segment.readers;
    readers.erase(std::remove_if(readers.begin(), readers.end(), is_stranger), readers.end());
}

} // namespace

bool note_if_partial(Segment& segment, Task& task, Access& access) {
    if (access.begin() <= segment.begin && segment.end <= access.end()) return false;
    task.node.reads_loosely = true;
    push_pruning(segment.partial_reads, {{&task, task.node.serial}, &access},
                 [](const Segment::PartialRead& read) { return has_ended(read.reader); });
    return true;
}

bool has_partial_reads(Segment& segment) {
    std::vector<Segment::PartialRead>& reads = segment.partial_reads;
    while (!reads.empty() && has_ended(reads.back().reader)) reads.pop_back();
    return !reads.empty();
}

void share_out_partial_reads(Segment& left, Segment& right) {
    for (const auto& [reader, access] : std::exchange(left.partial_reads, {})) {
        for (Segment* part : {&left, &right}) {
            if (meets(*access, *part)) {
                note_if_partial(*part, *reader.task, *access);
                continue;
            }
            --part->users;
            if (reader.task->node.uses_copies) --part->device_users;
        }
        if (meets(*access, left)) continue;
        access->first = &right;
        --left.starts;
        ++right.starts;
    }
    drop_strangers(left);
    drop_strangers(right);
}

} // namespace ceria::detail
