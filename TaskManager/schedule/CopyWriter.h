#pragma once

#include "memory/Directory.h"
#include "schedule/CommandWriter.h"
#include "schedule/CopyFinder.h"
#include "schedule/MoveLog.h"

#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// Writes the uploads, downloads, fills and moves of a device's open list, and keeps the Directory in step with them.
class CopyWriter {
public:
    CopyWriter(Directory& directory, CommandWriter& commands, CopyFinder& finder, std::uint16_t device)
        : directory_(directory), commands_(commands), finder_(finder), device_(device) {}

    /// Has the step follow the moves that bring a segment's bytes. Readers are not ordered among themselves, so one may
    /// find bytes that are moved in for another.
    void follow_moves(const Segment& segment);

    /// Gives a copy the value of a segment, which is on this device, on a peer or in host memory, in time for the step.
    /// Returns the bytes that this uploads.
    std::uint64_t supply(Segment& segment, Copy& copy) {
        for (const Copy* holder : segment.residence.holders) {
            if (holder == &copy) return 0;
        }
        return bring(segment, copy);
    }

    /// Sends for a segment that is stale on the host and was written here.
    void fetch(Segment& segment);
    /// The same for one that a task of the open stage wrote, whose copy is pinned already.
    void write_back(Segment& segment) { download(segment, commands_.downloads()); }

    // For memory that is a task's own. A replay's table counts in no task's bytes.
    void upload(const Copy& copy, std::byte* from);
    void upload_table(const Copy& copy, std::span<const std::byte> table);
    void download(std::byte* to, const Copy& copy);
    void fill(DeviceAddress to, std::uint64_t bytes, std::uint32_t padding, std::span<const std::byte> pattern);

private:
    std::uint64_t bring(Segment& segment, Copy& copy);
    void download(Segment& segment, std::vector<Transfer>& transfers);
    void move(const Region& region, Copy& to, const Copy& from);
    [[nodiscard]] TaskList& list() const { return commands_.list(); }

    Directory& directory_;
    CommandWriter& commands_;
    CopyFinder& finder_;
    std::uint16_t device_;
    MoveLog moves_{commands_};
};

} // namespace ceria::detail
