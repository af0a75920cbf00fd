#pragma once

#include "gpu/Device.h"
#include "gpu/Packing.h"

#include <ceria/Error.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace ceria::detail {

/// A device's spare blocks of staging memory. One takes milliseconds to make, so all its rings share them. Thread-safe.
class StagingPool {
public:
    using Blocks = std::vector<std::unique_ptr<PinnedBlock>>;

    explicit StagingPool(Device& device) : device_(device) {}

    /// Adds one to `blocks`.
    void take(Blocks& blocks) {
        std::unique_lock lock(mutex_);
        if (spare_.empty()) {
            ++made_;
            lock.unlock();
            return blocks.push_back(make_block());
        }
        blocks.push_back(std::move(spare_.back()));
        spare_.pop_back();
    }

    void give(Blocks& blocks) {
        if (blocks.empty()) return;
        const std::lock_guard lock(mutex_);
        for (; !blocks.empty(); blocks.pop_back()) spare_.push_back(std::move(blocks.back()));
    }

    /// Makes blocks until there are about that many, and has `trim` keep them.
    void reserve(std::size_t count) {
        reserved_ = count;
        Blocks blocks;
        while (made_ < count) take(blocks);
        give(blocks);
    }

    /// Frees the spare blocks.
    void trim(bool keeps_reserved) {
        if (!keeps_reserved) reserved_ = 0;
        Blocks freed; // They go after the lock.
        const std::lock_guard lock(mutex_);
        for (; !spare_.empty() && made_ > reserved_; spare_.pop_back(), --made_)
            freed.push_back(std::move(spare_.back()));
    }

private:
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

    Device& device_;
    std::mutex mutex_;
    Blocks spare_;
    std::atomic<std::size_t> made_{0};
    std::atomic<std::size_t> reserved_{0};
};

/// A slot's pinned memory for one direction: a ring of blocks that grows as its list needs it.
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

    explicit Staging(StagingPool& pool) : pool_(pool) {}

    /// Frees all the room, once no command uses it.
    void restart() {
        block_ = used_ = 0;
        pool_.give(blocks_);
    }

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
        if (block_ % most_blocks == blocks_.size()) pool_.take(blocks_);
        const Room room{blocks_[block_ % most_blocks]->data() + used_, block_};
        used_ += round_up(bytes, widest_alignment);
        return room;
    }

private:
    static constexpr std::size_t most_blocks = 16;

    [[nodiscard]] std::size_t block_for(std::size_t bytes) const {
        return used_ + bytes <= piece_bytes ? block_ : block_ + 1;
    }

    StagingPool& pool_;
    StagingPool::Blocks blocks_;
    std::size_t block_ = 0;
    std::size_t used_ = 0;
};

} // namespace ceria::detail
