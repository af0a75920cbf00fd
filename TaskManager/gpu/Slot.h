#pragma once

#include "gpu/CommandGraph.h"
#include "gpu/CopyCrew.h"
#include "gpu/Device.h"
#include "gpu/Reach.h"
#include "gpu/Staging.h"
#include "gpu/TaskList.h"

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

namespace ceria::detail {

class DeviceTrace;
class ImageCache;

/// One half of a device's double buffer: a list in flight, with its own table, staging rings and kernel objects.
///
/// No call blocks. When a slot cannot go on, it returns the ticket that it needs, and the scheduler decides how to
/// spend the time.
class Slot {
public:
    Slot(std::size_t index, Device& device, ImageCache& images, StagingPool& staging, CopyCrew& crew, bool in_place,
         DeviceTrace* trace = nullptr);

    /// Takes a list. Plan it with this slot's `table_arena`, and then call `prepare`.
    void load(TaskList& list);
    [[nodiscard]] std::uint32_t table_arena() const { return table_arena_; }
    void prepare();

    /// Packs and enqueues the commands. Returns null when all are enqueued, or, if the staging memory is full or a
    /// launch is being timed, the ticket after which to call again. The list before must be complete by then.
    Ticket* enqueue();

    /// Whether the ticket that `enqueue` returned is that of a launch with a timeout.
    [[nodiscard]] bool awaits_guarded_launch() const { return timing_ == Timing::running && is_guarded(); }
    /// That ticket.
    [[nodiscard]] std::shared_ptr<Ticket> guarded_ticket() const { return tails_[index_of(Queue::run)]; }

    /// Once the list is enqueued: a ticket for all of it but its downloads, and for the lists before it.
    const std::shared_ptr<Ticket>& end_of_kernels() { return tail_of(Queue::run); }

    /// Unpacks the downloads that have ended, and then downloads the list's prefixes. Returns null when the list is
    /// complete, or the ticket after which to call again.
    Ticket* complete();

    /// If the list ends with a download and the ticket is that of its last piece, the size of that piece. Else 0.
    [[nodiscard]] std::uint64_t bytes_of_last_download(const Ticket& ticket) const;

    /// Gives up the list. Its commands must have ended.
    TaskList& unload();

    [[nodiscard]] TaskList* list() const { return list_; }

private:
    /// A piece that goes through staging memory.
    struct Staged {
        const Piece* piece;
        std::span<const Part> parts;
        Staging::Room room = {};
        std::shared_ptr<Ticket> ticket = nullptr; ///< Null where a later command's ticket stands for it.
        std::unique_ptr<CopyCrew::Job> packing = nullptr;
    };
    /// How far the timing of the present launch has come.
    enum class Timing : std::uint8_t { off, draining, running };

    /// The tickets by which a graph's turns wait for each other.
    struct Crossings {
        std::shared_ptr<Ticket> start;
        std::vector<std::shared_ptr<Ticket>> ends; ///< By turn, from 0. Only awaited turns have one.
    };

    void begin_turns(const Routing& routing, Crossings& crossings);
    void begin_turn(const Routing::Turn& turn, const Crossings& crossings);
    void end_turn(const Routing& routing, std::size_t place, Crossings& crossings);
    void hold(Queue queue, const Routing::Waits& waits, const Crossings& crossings);
    void hold(Queue queue, const std::shared_ptr<Ticket>& until);

    Ticket* take_step(const Routing::Turn& turn);
    Ticket* find_room_for(Command& command);
    Ticket* pack_ahead();
    void send(const Routing::Turn& turn, bool wants_ticket);

    void send(const command::Join& /*join*/, Queue /*queue*/, Device::TicketOut /*ticket*/) {}
    void send(const command::Upload& upload, Queue queue, Device::TicketOut ticket);
    void send(const command::Download& download, Queue queue, Device::TicketOut ticket);
    void send(const command::Fill& fill, Queue queue, Device::TicketOut ticket);
    void send(const command::Move& move, Queue queue, Device::TicketOut ticket);
    void send(command::Launch& launch, Queue queue, Device::TicketOut ticket);
    void send(const command::Merged& merged, Queue queue, Device::TicketOut ticket, std::uint64_t table = 0);
    void send(command::Call& call, Queue queue, Device::TicketOut ticket);
    void send(command::Replay& replay, Queue queue, Device::TicketOut ticket);
    void send_turn_of(command::Replay& replay, const Routing::Turn& turn, Queue queue);

    [[nodiscard]] bool is_timed(Command& command) const;
    Ticket* send_timed(const Routing::Turn& turn);
    [[nodiscard]] bool is_guarded() const { return list_->timeout != Clock::duration::zero(); }
    const std::shared_ptr<Ticket>& tail_of(Queue queue);
    void make_way_for(const Reach& reach);
    void reserve_table(std::size_t bytes);
    Ticket* complete_commands();
    bool send_prefixes();
    Ticket* retire_oldest(std::deque<Staged>& copies);

    std::size_t index_;
    Device& device_;
    ImageCache& images_;
    CopyCrew& crew_;
    DeviceTrace* trace_;
    std::uint32_t table_arena_;
    std::size_t table_capacity_ = 0;
    Staging upload_staging_;
    Staging download_staging_;

    TaskList* list_ = nullptr;
    std::size_t place_ = 0; ///< Of the next turn.
    std::size_t step_ = 0;  ///< Among that command's `steps`.
    bool has_paused_ = false;
    Timing timing_ = Timing::off;
    Clock::time_point timing_began_;
    std::vector<const Kernel*> timed_; ///< Once for each timed launch of the list.

    // Staged pieces pass through these in turn. The crew packs ahead, while this thread is in the driver.
    std::deque<Staged> unpacked_;
    std::deque<Staged> packed_;
    std::deque<Staged> uploads_;
    std::deque<Staged> downloads_;

    /// A ticket for all of the list that is on each queue. Null if that is nothing, or if its last command took none.
    std::array<std::shared_ptr<Ticket>, queue_count> tails_;
    Crossings crossings_;
    // Of the list's prefixes.
    std::size_t next_prefix_ = 0;
    std::size_t sent_of_prefix_ = 0;
    std::vector<Part> prefix_parts_; ///< Those on their way, which share one room.
    bool uses_run_queue_ = false;
    std::uint64_t last_download_ = 0; ///< The bytes of the last step so far, if that is on the download queue.
};

} // namespace ceria::detail
