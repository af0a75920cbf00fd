#pragma once

#include "mpi/Address.h"
#include "mpi/Lookout.h"
#include "mpi/Mailbox.h"
#include "mpi/Message.h"
#include "mpi/Requests.h"
#include "mpi/Watch.h"

#include <ceria/mpi/Cluster.h>

#include <mpi.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace ceria::mpi::detail {

/// All that is under way on a Cluster's communicator. It has no thread and no lock, and none of its calls blocks.
class Channel {
public:
    using Clock = std::chrono::steady_clock;
    using StartCollective = std::function<void(MPI_Comm, MPI_Request*)>;
    using Messages = std::vector<std::shared_ptr<IncomingMessage>>;

    /// With a `timeout` of zero it has no Watch.
    Channel(MPI_Comm comm, Tags tags, const Journal& journal, std::chrono::seconds timeout);

    /// The message counts in one of two batches until its receiver has taken it.
    void send(const Address& to, std::size_t batch, Packet packet);
    void receive(const Address& from, const std::shared_ptr<IncomingMessage>& message);
    /// One at a time.
    void start_collective(const StartCollective& start);

    /// Lets MPI go on, and returns whether a transfer or a collective has moved.
    bool advance();
    /// Starts to receive one of the large messages that `advance` has found. MPI may copy all of it in this call.
    void start_large_receive();
    /// Sends the notes and pings that are due, and ends the job if a rank is lost.
    void keep_watch(Clock::time_point now);
    /// The messages that have come, or never will. The caller must `finish` them.
    [[nodiscard]] Messages take_ended() { return std::exchange(ended_, {}); }

    /// From now on no transfer is sent or waited for, and those that come are discarded.
    void give_up();
    void stop_pinging();
    /// Once no rank has a ping on its way.
    void stop_watch();
    /// Forgets all that is under way, once no receive is left.
    void abandon();

    /// Whether something waits for `advance`. Pings do so only after `stop_pinging`.
    [[nodiscard]] bool is_busy() const;
    [[nodiscard]] bool has_large_message() const { return large_sends_ != 0 || is_receiving_large(); }
    [[nodiscard]] bool is_receiving_large() const { return large_receives_ != 0 || !large_pairs_.empty(); }
    [[nodiscard]] bool is_in_collective() const { return is_in_collective_; }
    [[nodiscard]] bool is_through_with(std::size_t batch) const { return unsent_.at(batch) == 0 || has_given_up_; }
    [[nodiscard]] bool has_watch() const { return watch_.has_value(); }
    /// When `advance` and `keep_watch` are next due, even if it is not busy.
    [[nodiscard]] Clock::time_point next_tick() const { return watch_ ? next_tick_ : Clock::time_point::max(); }
    /// Zero if it has no Watch.
    [[nodiscard]] std::chrono::seconds timeout() const { return watch_ ? watch_->timeout() : std::chrono::seconds(); }

    Traffic traffic;

private:
    enum class Kind : std::uint8_t { collective, send, receive, ping, other };

    struct Purpose {
        Kind kind = Kind::other;
        int peer = 0;
        std::size_t bytes = 0;
        Storage storage = nullptr;
        std::size_t batch = 0;                              ///< Of a send.
        std::shared_ptr<IncomingMessage> message = nullptr; ///< Of a receive.
    };

    void post(int tag, Purpose purpose);
    bool find_messages();
    bool take_message(const MPI_Status& status, MPI_Message handle);
    void start_receive(Mailbox::Pair pair);
    void discard(Mailbox::Envelope envelope);
    void end(Purpose& purpose);
    void stop_transfers();
    [[nodiscard]] std::vector<int> peers() const;

    MPI_Comm comm_;
    Tags tags_;
    Requests<Purpose> requests_;
    std::vector<std::size_t> open_transfers_; ///< With each rank.
    Mailbox mailbox_;
    std::deque<Mailbox::Pair> large_pairs_; ///< For `start_large_receive`.
    Messages ended_;
    std::array<std::size_t, 2> unsent_{};
    std::size_t large_sends_ = 0;
    std::size_t large_receives_ = 0;
    bool is_in_collective_ = false;
    bool has_given_up_ = false;

    std::optional<Lookout> lookout_; ///< Until `give_up`.
    Clock::time_point next_look_;
    std::optional<Watch> watch_;
    Clock::time_point next_tick_;
};

} // namespace ceria::mpi::detail
