#pragma once

#include "gpu/Device.h"
#include "gpu/Reach.h"
#include "gpu/TaskList.h"

#include <atomic>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace ceria::detail {

/// A device's images, as a write-back cache of its arenas. To Core an image argument is a range like any other.
///
/// A launch **loads** an image from its range, unless the image has those bytes already. What a kernel writes stays in
/// the image until another command needs the range, and is then **stored**. So a chain of image kernels copies nothing.
/// All of this happens on the run queue, in the order of enqueuing.
///
/// Only `is_in_the_way_of`, `forget` and `trim` are for threads other than the scheduler's.
class ImageCache {
public:
    /// `budget` is `Config::device_memory`.
    ImageCache(Device& device, const DeviceLimits& limits, std::uint64_t budget);

    /// Call it before a list is enqueued.
    void begin(TaskList& list);
    /// Call it before each step of a command, whatever its kind.
    void make_way_for(const CommandGraph& graph, const Command& command, std::size_t step, Queue queue) {
        if (is_in_use_.load(std::memory_order_relaxed)) settle(graph, command, step, queue);
    }
    /// The same for bytes that something other than a command will use, once the run queue has got this far. Their
    /// arena is in use. Returns whether it has enqueued anything.
    bool make_way_for(const Reach& reach);
    /// Whether that would do anything.
    [[nodiscard]] bool is_in_the_way_of(const Reach& reach);
    /// As `Device::launch`, with the launch's images. It gives no ticket if it enqueues more after the kernel.
    [[nodiscard]] bool launch(std::size_t slot, const Launch& launch, Device::TicketOut ticket) {
        return launch.kernel->signature.has_attachments ? launch_with_images(slot, launch, ticket)
                                                        : device_.launch(slot, launch, ticket);
    }
    /// As `Device::return_loans`, for images too.
    void return_loans();

    /// Frees the images of an arena that no unfinished command uses. Call it before the arena goes.
    void forget(std::uint32_t arena);
    /// Frees those of a device that works in place, which has no arenas.
    void trim();
    /// After a failure, once the device is drained.
    void clear();

private:
    enum class State : std::uint8_t { spare, clean, dirty };

    struct Entry {
        std::shared_ptr<Image> image;
        Operand range = {}; ///< Of its last launch.
        State state = State::spare;
        std::uint64_t used_by = 0; ///< The number of that launch.

        [[nodiscard]] Reach reach() const { return {range.address, range.address + range.bytes}; }
    };

    /// A store that commands on other queues have no edge from.
    struct Store {
        Reach reach;
        std::shared_ptr<Ticket> ticket;
    };

    void settle(const CommandGraph& graph, const Command& command, std::size_t step, Queue queue);
    bool launch_with_images(std::size_t slot, Launch launch, Device::TicketOut ticket);

    // These need the mutex.
    /// Brings the bytes up to date in their arena, and gives up the images of those that are to be written.
    void settle(const Reach& reach, const Entry* except);
    Entry& entry_for(Api api, const ImageShape& shape, const Operand& range);
    Entry& vacant_entry(Api api, const ImageShape& shape, std::uint32_t arena);
    [[nodiscard]] bool may_evict(const Entry& entry, std::uint32_t arena) const;
    /// Frees the least recently used, until `is_enough`.
    void evict(std::uint32_t arena, const std::function<bool()>& is_enough);
    void store(Entry& entry);
    void store_out_of_turn(Entry& entry);
    void count_copy(const Entry& entry);
    void erase_if(const std::function<bool(const Entry&)>& is_done);

    Device& device_;
    bool has_peers_; ///< They read its arenas unannounced, so each image is stored at once.
    std::uint64_t most_bytes_;
    TaskList::Work* work_ = nullptr; ///< Of the list being enqueued.
    std::deque<Store> stores_;       ///< Oldest first.
    std::vector<Image*> images_;     ///< Of the launch being made.
    bool has_loans_ = false;         ///< Some images wait for `return_loans`.

    std::atomic<bool> is_in_use_{false};
    std::mutex mutex_;
    std::list<Entry> entries_; ///< The least recently used is first.
    std::uint64_t bytes_ = 0;
    std::uint64_t launches_ = 0;
};

} // namespace ceria::detail
