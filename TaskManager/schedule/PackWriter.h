#pragma once

#include "graph/Access.h"
#include "schedule/CommandWriter.h"

#include <array>
#include <cstdint>
#include <utility>

namespace ceria::detail {

/// A copy by the kernel `pack`, between a range where it lies on a device and its stand-in.
struct Pack {
    struct End {
        DeviceAddress address;
        std::uint64_t pitch;
        std::uint64_t plane_pitch;
    };

    /// Into the stand-in.
    Pack(const Access& access, DeviceAddress stand_in, DeviceAddress bytes);

    [[nodiscard, gnu::always_inline]] Pack reversed() const {
        Pack back = *this;
        std::swap(back.to, back.from);
        return back;
    }

    End to;
    End from;
    const Access* access;
    std::uint64_t words;
    std::uint64_t cols; ///< The words in a row.
    std::uint32_t rows; ///< In a plane.
    std::uint32_t word; ///< In bytes.
};

/// Fills in an empty launch that does just that.
void describe_pack(Kernel& packer, const Pack& pack, command::Launch& launch);

/// Adds packs to a device's open list. Those of one level share a command, so that each costs only its row.
class PackWriter {
public:
    explicit PackWriter(CommandWriter& commands) : commands_(commands) {}

    /// Adds the current step, which stays the current one.
    CommandIndex add(Kernel& packer, const Pack& pack);

private:
    struct Open {
        std::uint64_t list = 0;
        CommandIndex command = 0;
        std::uint32_t most_tasks = 0; ///< While they are all alike.
    };

    CommandWriter& commands_;
    std::array<Open, full_list_tasks>
        open_; ///< By a hash of level and arenas. What it forgets, `fuse_launches` merges later.
};

} // namespace ceria::detail
