#pragma once

// Writes the table that `program/MergedLayout.h` describes.

#include "gpu/Command.h"
#include "program/MergedLayout.h"
#include "support/Bytes.h"

#include <cstdint>
#include <span>
#include <vector>

namespace ceria::detail {

/// One merged launch while it is being gathered.
class MergedTable {
public:
    /// A member's place, in the order in which they were added.
    using MemberIndex = std::uint32_t;

    /// A launch that may join.
    struct Candidate {
        CommandIndex command = 0;
        const command::Launch* launch = nullptr;
        std::span<const merged::Record> ranges =
            {};                    ///< With their kernel and sizes: one for each task, or one for all.
        std::uint32_t groups = 0;  ///< Of all its tasks.
        std::uint32_t threads = 0; ///< Of its largest work-group.
        std::uint32_t shared_bytes = 0;
    };

    /// The local memory that a work-group of the launch needs.
    static std::uint64_t shared_bytes_of(const command::Launch& launch);
    static std::uint32_t record_bytes_of(const Signature& kernel);

    void clear();
    [[nodiscard]] std::size_t size() const { return members_.size(); }
    [[nodiscard]] CommandIndex command_of(MemberIndex member) const { return members_[member].command; }

    /// Adds a launch that waits for some of those added before. Returns false, having added none, if there is no room.
    bool add(const Candidate& candidate, std::span<const MemberIndex> earlier);
    /// Appends the table to `bytes`, and describes its launch but for the module.
    command::Merged write(AlignedBytes& bytes, bool is_timed);

private:
    static constexpr MemberIndex nobody = UINT32_MAX;

    /// Tasks of one work-group that follow only each other form a **strand**, and run in the group of the first.
    struct Member : Candidate {
        std::uint32_t first_wait = 0;
        std::uint32_t waits = 0;
        MemberIndex head = nobody; ///< Of its strand, if it can be in one.
        MemberIndex next = nobody;
        bool is_awaited = false;
        std::uint32_t depth = 1;
        std::uint32_t record_bytes = 0;
        std::uint32_t record_at = 0;
        std::uint32_t counter_at = 0;
    };

    bool take_arenas(const command::Launch& launch);
    [[nodiscard]] bool may_go_on_to(const Member& member, std::span<const MemberIndex> earlier) const;
    void write_records(MemberIndex index, std::uint32_t waits_at, std::byte* table, std::byte*& tickets) const;
    void write_row(const command::Launch& launch, std::uint32_t task, std::byte* to) const;

    std::vector<Member> members_;
    std::vector<MemberIndex> waits_;
    MergedLaunch launch_;
};

} // namespace ceria::detail
