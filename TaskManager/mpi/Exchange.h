#pragma once

#include "mpi/Lookout.h"

#include <ceria/mpi/Cluster.h>

#include <mpi.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace ceria::mpi::detail {

/// A Cluster's own communicator, and the thread that keeps its messages moving. Any thread may call it.
///
/// It calls MPI only while a message or a collective is unfinished, and no such call blocks. An error of MPI ends the
/// job.
class Exchange {
public:
    using Clock = std::chrono::steady_clock;
    using Storage = std::unique_ptr<std::byte[]>; // NOLINT(modernize-avoid-c-arrays): a vector would be zeroed first

    struct Address {
        int peer;
        int tag;
    };

    /// All the ranks of `comm` make theirs together. It gives up its transfers once it finds that their journals
    /// differ. Throws `Error` on every rank if one of them cannot start the thread.
    Exchange(MPI_Comm comm, const Journal& journal);
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;
    ~Exchange();

    [[nodiscard]] int rank() const { return rank_; }
    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] int largest_tag() const { return note_tag_ - 1; }

    /// Starts to send a message, which counts in one of two batches until its receiver has taken it.
    void send(Address to, std::size_t batch, Storage message, std::size_t bytes);
    /// The same for a text that says why a message of `expected` bytes will not come.
    void send_failure(Address to, std::size_t batch, std::string text, std::size_t expected);
    void await_batch(std::size_t batch);
    /// Waits until every message of this rank's has been taken. Then it calls MPI no more until it is next asked to.
    void flush();

    /// Waits for a message and fills `room` with it. Or it leaves `room` alone, and returns why there is none.
    std::optional<std::string> receive(Address from, std::span<std::byte> room);

    /// Runs the collective that `start` begins, and returns whether it ended in time. If not, MPI may still use its
    /// memory, and `desert` must follow.
    bool complete(const std::function<void(MPI_Comm, MPI_Request*)>& start,
                  Clock::time_point deadline = Clock::time_point::max());
    /// Adds to the traffic what a collective has carried.
    void count(const Traffic& carried);

    /// From now on no message is sent or waited for.
    void give_up();
    /// After `give_up` on every rank, once no task is left: discards the messages that are on their way.
    void drain();
    /// Stops without the other ranks. What MPI may still read is never freed.
    void desert();

    [[nodiscard]] Traffic traffic() const;

private:
    /// The Lookout's notes count apart from the two batches of transfers.
    static constexpr std::size_t note_batch = 2;

    struct Outgoing {
        Storage message;
        std::size_t batch;
        int peer;
    };

    /// What a thread waits for: a collective, or a message that is first looked for and then received.
    struct Wait {
        std::optional<Address> sought = {};
        std::span<std::byte> room = {};
        std::optional<std::string> text = {};
        MPI_Request request = MPI_REQUEST_NULL;
        bool is_over = false;
        std::condition_variable ended = {};
    };

    void post(Address to, std::size_t batch, Storage message, std::size_t bytes);
    bool await(Wait& wait, std::unique_lock<std::mutex>& lock, Clock::time_point deadline);
    bool advance(Wait& wait);
    bool advance_sends();
    bool discard_one();
    void look_out(Clock::time_point now);
    void stop_transfers();
    void stir();
    void run();
    void stop();

    std::mutex own_mutex_;
    std::mutex& mutex_; ///< For the calls of MPI, and for all below.
    MPI_Comm comm_ = MPI_COMM_NULL;
    int rank_ = 0;
    int size_ = 0;
    int note_tag_ = 0;

    std::vector<MPI_Request> requests_; ///< One for each of `outgoing_`.
    std::vector<Outgoing> outgoing_;
    std::vector<int> finished_;
    std::array<std::size_t, note_batch + 1> unsent_{};
    std::condition_variable sent_;
    std::vector<Wait*> waits_;
    Traffic traffic_;
    std::optional<Lookout> lookout_; ///< Until `give_up`.
    Clock::time_point next_look_;

    bool has_given_up_ = false;
    bool is_draining_ = false;
    bool is_stopping_ = false;
    bool is_stirred_ = false;
    std::condition_variable stirred_;
    std::thread thread_;
};

} // namespace ceria::mpi::detail
