#include "graph/Scratch.h"

#include "support/Bytes.h"

#include <boost/align/aligned_alloc.hpp>

#include <algorithm>

namespace ceria::detail {

std::size_t Scratch::bytes_for(std::span<const Access> arguments) {
    std::size_t bytes = 0;
    for (const Access& argument : arguments) {
        // The limit keeps the sum from wrapping round, and no host has that much.
        if (argument.mode == Mode::scratch)
            bytes = std::min<std::size_t>(bytes + round_up(argument.bytes, widest_alignment), largest_range);
    }
    return bytes;
}

bool Scratch::make(std::span<const Access> arguments) {
    const std::lock_guard lock(mutex_);
    if (!memory_) {
        const std::size_t bytes = std::max<std::size_t>(bytes_for(arguments), 1);
        memory_.reset(static_cast<std::byte*>(boost::alignment::aligned_alloc(widest_alignment, bytes)));
    }
    return memory_ != nullptr;
}

} // namespace ceria::detail
