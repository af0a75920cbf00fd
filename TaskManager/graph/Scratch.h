#pragma once

#include "graph/Access.h"

#include <boost/align/aligned_delete.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

namespace ceria::detail {

/// The host memory behind a task's `scratch` arguments, for its CPU function or a device that works in place.
class Scratch {
public:
    /// Of all those arguments together.
    static std::size_t bytes_for(std::span<const Access> arguments);

    /// Takes room, unless it has some, and touches none of it. Any number of threads may call it. Returns false if the
    /// host has none.
    bool make(std::span<const Access> arguments);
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
