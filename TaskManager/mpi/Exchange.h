#pragma once

#include "mpi/Channel.h"

#include <ceria/TaskManager.h>
#include <ceria/detail/Outside.h>

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace ceria::mpi::detail {

/// A Cluster's own communicator, and the threads that keep its Channel moving. Any thread may call it.
///
/// The manager's CPU workers poll between tasks and while they are idle, so small messages wake no thread. A thread of
/// its own stands in while they sleep or run long tasks, moves the large messages, and keeps watch. Without a Watch,
/// MPI is called only while a message or a collective is unfinished. An error of MPI ends the job.
class Exchange final : Poller {
public:
    using Clock = std::chrono::steady_clock;

    /// All the ranks of `comm` make theirs together. It gives up its transfers once it finds that their journals
    /// differ. Throws on every rank if one of them cannot start the thread, or has a malformed setting.
    Exchange(TaskManager& manager, MPI_Comm comm, const Journal& journal);
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;
    ~Exchange();

    [[nodiscard]] int rank() const { return rank_; }
    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] const Tags& tags() const { return tags_; }

    /// Starts to send a message, which counts in one of two batches until its receiver has taken it.
    void send(const Address& to, std::size_t batch, Packet packet) noexcept;
    /// Has a message whose parts all have their tasks received, and then finished. It does not wait.
    void receive(const Address& from, const std::shared_ptr<IncomingMessage>& message) noexcept;

    void await_batch(std::size_t batch);
    /// Once no receive is left: waits until every message of this rank's has been taken.
    void flush();

    /// Runs the collective that `start` begins, and returns whether it ended in time. If not, MPI may still use its
    /// memory, and `desert` must follow.
    bool complete(const Channel::StartCollective& start, Clock::time_point deadline = Clock::time_point::max());
    /// Adds to the traffic what a collective has carried.
    void count(const Traffic& carried);

    /// From now on no message is sent or waited for.
    void give_up();
    /// After `give_up` on every rank, once no task is left: discards the messages that are on their way.
    void drain();
    /// For all the ranks, straight after their last collective: ends the Watch, and leaves no ping on its way.
    void end_watch();
    /// Stops without the other ranks. What MPI may still read is never freed.
    void desert();

    [[nodiscard]] Traffic traffic() const;

private:
    using Lock = std::unique_lock<std::mutex>;

    void poll() noexcept override;
    void note_sleep() noexcept override;

    bool barrier(Clock::time_point deadline);
    bool await(const std::function<bool()>& is_over, Clock::time_point deadline = Clock::time_point::max());
    void release(Lock& lock, bool has_news);
    [[nodiscard]] bool needs_thread() const;
    void run();
    void stop(Lock& lock);

    TaskManager& manager_;
    int rank_ = 0;
    int size_ = 0;
    Tags tags_{0};

    std::mutex own_mutex_;
    std::mutex& mutex_; ///< For the calls of MPI, and for all below but the atomic and `next_poll_`.
    MPI_Comm comm_ = MPI_COMM_NULL;
    std::optional<Channel> channel_;
    std::atomic<bool> is_busy_ = false; ///< The Channel's, for a look without the lock.
    Clock::time_point next_poll_;       ///< The workers'.

    /// What a thread waits for. It is woken only once that holds.
    struct Wait {
        const std::function<bool()>& is_over;
        std::condition_variable ended = {};
    };
    std::vector<Wait*> waits_;

    bool was_polled_ = false; ///< By a worker, since the thread last looked.
    bool has_news_ = false;   ///< Since then.
    bool is_resting_ = false; ///< The thread has nothing to poll for.
    bool is_stopping_ = false;
    std::condition_variable stirred_;
    std::thread thread_;
};

} // namespace ceria::mpi::detail
