#include "graph/Scratch.h"

#include "support/Bytes.h"

#include <boost/align/aligned_alloc.hpp>

#include <algorithm>
#include <cstring>

namespace ceria::detail {

std::size_t Scratch::bytes_for(std::span<const Access> arguments) {
    std::size_t bytes = 0;
    for (const Access& argument : arguments) {
        // The limit keeps the sum from wrapping round, and no host has that much.
        if (argument.mode == Mode::scratch || argument.may_have_stand_in())
            bytes = std::min<std::size_t>(bytes + round_up(argument.extent(), widest_alignment), largest_range);
    }
    return bytes;
}

std::byte* Scratch::make(std::size_t bytes) {
    memory_.reset(static_cast<std::byte*>(boost::alignment::aligned_alloc(widest_alignment, bytes)));
    return memory_.get();
}

bool Scratch::make(std::span<const Access> arguments, Copier copier) {
    const std::lock_guard lock(mutex_);
    if (memory_) return true;
    make(std::max<std::size_t>(bytes_for(arguments), 1));
    for (std::size_t i = 0; memory_ && copier == Copier::caller && i < arguments.size(); ++i) {
        if (!arguments[i].is_copied()) continue;
        const Region from = arguments[i].region();
        const Region to = arguments[i].seen_at(address_of(at(arguments, i)));
        for (std::size_t row = 0; row < from.rows; ++row)
            std::memcpy(pointer_to(to.row(row).begin), pointer_to(from.row(row).begin), from.width);
    }
    return memory_ != nullptr;
}

} // namespace ceria::detail
