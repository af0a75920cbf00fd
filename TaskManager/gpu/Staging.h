#pragma once

#include "gpu/Device.h"
#include "gpu/Plan.h"

#include <ceria/Error.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace ceria::detail {

/// A slot's pinned memory for one direction: a ring of blocks that grows as lists need it.
///
/// Copies take their room in order and give it back in the same order, so a list of any size passes through a bounded
/// amount.
class Staging {
public:
    /// Room for one copy. `block` counts from the list's first, on past the ring's size.
    struct Room {
        std::byte* data = nullptr;
        std::size_t block = 0;
    };

    explicit Staging(Device& device) : device_(device) {}

    /// Frees all the room, for a new list.
    void restart() { block_ = used_ = 0; }

    /// Whether `take` would run into a block that the copy given `oldest` still uses.
    [[nodiscard]] bool would_overrun(std::size_t bytes, const Room& oldest) const {
        return block_for(bytes) >= oldest.block + most_blocks;
    }

    /// `bytes` is at most `piece_bytes`.
    Room take(std::size_t bytes) {
        if (block_for(bytes) != block_) {
            ++block_;
            used_ = 0;
        }
        if (block_ % most_blocks == blocks_.size()) blocks_.push_back(make_block());
        const Room room{blocks_[block_ % most_blocks]->data() + used_, block_};
        used_ += round_up(bytes, widest_alignment);
        return room;
    }

private:
    static constexpr std::size_t most_blocks = 16;

    struct OrdinaryBlock final : PinnedBlock {
        [[nodiscard]] std::byte* data() const override { return bytes.data(); }
        mutable AlignedBytes bytes = AlignedBytes(piece_bytes);
    };

    /// NVIDIA 580 backs pinned memory with device memory, which may have run out. Slower copies beat a failed list.
    std::unique_ptr<PinnedBlock> make_block() {
        try {
            return device_.allocate_pinned(piece_bytes);
        } catch (const OutOfMemory&) {
            return std::make_unique<OrdinaryBlock>();
        }
    }

    [[nodiscard]] std::size_t block_for(std::size_t bytes) const {
        return used_ + bytes <= piece_bytes ? block_ : block_ + 1;
    }

    Device& device_;
    std::vector<std::unique_ptr<PinnedBlock>> blocks_;
    std::size_t block_ = 0;
    std::size_t used_ = 0;
};

} // namespace ceria::detail
