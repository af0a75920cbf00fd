#pragma once

#include "graph/Access.h"

#include <boost/align/aligned_delete.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

namespace ceria::detail {

/// Host memory that is one task's own, for its CPU function or a device that works in place: its `scratch` arguments,
/// and a stand-in for each range that is copied or packed.
class Scratch {
public:
    /// Who copies the inputs that overlap outputs.
    enum class Copier : std::uint8_t { caller, device };

    /// Of all those arguments together.
    static std::size_t bytes_for(std::span<const Access> arguments);

    /// Takes room, unless it has some, and touches only what it copies to. Any number of threads may call it. Returns
    /// false if the host has none.
    bool make(std::span<const Access> arguments, Copier copier);
    /// For a bundle, whose members' memory is laid out elsewhere. Null if the host has no room.
    std::byte* make(std::size_t bytes);
    [[nodiscard]] std::byte* at(std::span<const Access> arguments, std::size_t index) const {
        return memory_.get() + bytes_for(arguments.first(index));
    }
    void release() { memory_.reset(); }

    bool is_used = false;

private:
    std::mutex mutex_;
    std::unique_ptr<std::byte, boost::alignment::aligned_delete> memory_;
};

} // namespace ceria::detail
