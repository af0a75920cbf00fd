#include "mpi/Exchange.h"

#include "mpi/Pacing.h"
#include "mpi/Process.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <pthread.h>

#include <utility>

namespace ceria::mpi::detail {

namespace {

/// Other ranks count on what it does, so it cannot fail as a task would.
template <class Work>
void move_or_abort(Work work) noexcept {
    abort_on_error("its transfers cannot go on", work);
}

} // namespace

Exchange::Exchange(TaskManager& manager, MPI_Comm comm, const Journal& journal)
    : manager_(manager), mutex_(mutex_for_calls(own_mutex_)) {
    Lock lock(mutex_);
    MPI_Comm_dup(comm, &comm_);
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
    int* bound = nullptr;
    int is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &is_set);
    tags_ = Tags(*bound);

    // Each is the least of any rank's. The ranks fail together, since the others would wait for one that failed alone.
    struct Terms {
        int rank_without_thread;
        int rank_with_bad_setting;
        int timeout;
    } terms{size_, size_, 0};
    if (const std::optional<std::chrono::seconds> timeout = timeout_setting(); !timeout) {
        terms.rank_with_bad_setting = rank_;
    } else if (may_call_mpi_at_any_time()) { // Else it could not take its pings.
        terms.timeout = static_cast<int>(timeout->count());
    }
    try {
        thread_ = std::thread([this] { move_or_abort([this] { run(); }); });
    } catch (const std::exception&) {
        terms.rank_without_thread = rank_;
    }
    MPI_Allreduce(MPI_IN_PLACE, &terms, sizeof terms / sizeof(int), MPI_INT, MPI_MIN, comm_);

    if (terms.rank_without_thread == size_ && terms.rank_with_bad_setting == size_) {
        move_or_abort([&] { channel_.emplace(comm_, tags_, journal, std::chrono::seconds(terms.timeout)); });
        lock.unlock();
        Outside::set_poller(manager_, this);
        return;
    }
    stop(lock);
    if (terms.rank_with_bad_setting != size_) {
        throw UsageError(fmt::format("CERIA_MPI_TIMEOUT must be a whole number of seconds, or 0 for no limit, but on "
                                     "rank {} it is not",
                                     terms.rank_with_bad_setting));
    }
    throw Error(fmt::format("rank {} cannot start a thread for its transfers: it is at its limit of threads or memory",
                            terms.rank_without_thread));
}

Exchange::~Exchange() {
    Outside::set_poller(manager_, nullptr);
    Lock lock(mutex_);
    stop(lock);
}

void Exchange::stop(Lock& lock) {
    is_stopping_ = true;
    stirred_.notify_one();
    if (comm_ != MPI_COMM_NULL) MPI_Comm_free(&comm_);
    lock.unlock();
    if (thread_.joinable()) thread_.join();
}

void Exchange::send(const Address& to, std::size_t batch, Packet packet) noexcept {
    move_or_abort([&] {
        Lock lock(mutex_);
        channel_->send(to, batch, std::move(packet));
        release(lock, true);
    });
}

void Exchange::receive(const Address& from, const std::shared_ptr<IncomingMessage>& message) noexcept {
    move_or_abort([&] {
        Lock lock(mutex_);
        channel_->receive(from, message);
        release(lock, true);
    });
}

void Exchange::await_batch(std::size_t batch) {
    await([&] { return channel_->is_through_with(batch); });
}

void Exchange::flush() {
    await([&] { return !channel_->is_busy(); });
}

bool Exchange::complete(const Channel::StartCollective& start, Clock::time_point deadline) {
    Lock lock(mutex_);
    channel_->start_collective(start);
    channel_->advance();
    release(lock, true);
    return await([&] { return !channel_->is_in_collective(); }, deadline);
}

bool Exchange::barrier(Clock::time_point deadline) {
    return complete([](MPI_Comm comm, MPI_Request* request) { MPI_Ibarrier(comm, request); }, deadline);
}

/// Returns whether that came in time.
bool Exchange::await(const std::function<bool()>& is_over, Clock::time_point deadline) {
    Wait wait{is_over};
    Lock lock(mutex_);
    waits_.push_back(&wait);
    const bool is_in_time = wait.ended.wait_until(lock, deadline, is_over);
    std::erase(waits_, &wait);
    return is_in_time;
}

/// Lets go of the lock after a change to the Channel, and tells all whom that concerns.
void Exchange::release(Lock& lock, bool has_news) {
    const bool is_busy = channel_->is_busy();
    is_busy_ = is_busy;
    has_news_ = has_news_ || has_news;
    if (is_busy && (is_resting_ || (has_news && needs_thread()))) stirred_.notify_one();
    for (Wait* wait : waits_) {
        if (wait->is_over()) wait->ended.notify_one();
    }
    const Channel::Messages ended = channel_->take_ended();
    lock.unlock();
    // Ending a task may run others on this thread, which send and receive.
    for (const auto& message : ended) message->finish();
}

/// If not, every worker is either polling or computing, and the thread would only take time from them.
bool Exchange::needs_thread() const {
    return channel_->has_large_message() || Outside::has_sleeping_worker(manager_);
}

void Exchange::poll() noexcept {
    if (!is_busy_.load(std::memory_order_relaxed)) return;
    const Clock::time_point start = Clock::now();
    if (start < next_poll_) return;
    move_or_abort([&] {
        Lock lock(mutex_, std::try_to_lock);
        if (!lock || !channel_->is_busy()) return;
        const bool has_news = channel_->advance();
        was_polled_ = true;
        release(lock, has_news);
        if (!has_news) next_poll_ = Pacing::next_poll_of_worker(start, Clock::now());
    });
}

void Exchange::note_sleep() noexcept {
    if (!is_busy_) return;
    const std::lock_guard lock(mutex_);
    has_news_ = true;
    stirred_.notify_one();
}

void Exchange::run() {
    pthread_setname_np(pthread_self(), "ceria-mpi");
    wake_promptly();
    Pacing pacing;
    for (Lock lock(mutex_); !is_stopping_;) {
        const bool was_polled = std::exchange(was_polled_, false);
        bool has_news = false;
        if (channel_->is_busy() || channel_->has_watch()) {
            channel_->start_large_receive();
            // A worker that wants to send would have to wait for this poll.
            if (!was_polled || needs_thread()) has_news = channel_->advance() || channel_->is_receiving_large();
            channel_->keep_watch(Clock::now());
            release(lock, false);
            lock.lock();
            if (is_stopping_) return;
        }
        has_news = std::exchange(has_news_, false) || has_news;

        const Clock::time_point now = Clock::now();
        const Pacing::Role role = needs_thread() ? Pacing::Role::alone
                                  : was_polled   ? Pacing::Role::behind_workers
                                                 : Pacing::Role::beside_workers;
        const Clock::duration nap = pacing.nap_after(has_news, now, role);
        if (!channel_->is_busy()) {
            is_resting_ = true;
            stirred_.wait_until(lock, channel_->next_tick());
            is_resting_ = false;
        } else if (nap != Clock::duration()) {
            stirred_.wait_for(lock, nap);
        } else {
            lock.unlock();
            std::this_thread::yield();
            pacing.note_yield(now, Clock::now());
            lock.lock();
        }
    }
}

void Exchange::count(const Traffic& carried) {
    const std::lock_guard lock(mutex_);
    Traffic& traffic = channel_->traffic;
    traffic.messages_sent += carried.messages_sent;
    traffic.bytes_sent += carried.bytes_sent;
    traffic.messages_received += carried.messages_received;
    traffic.bytes_received += carried.bytes_received;
}

void Exchange::give_up() {
    Lock lock(mutex_);
    channel_->give_up();
    release(lock, true);
}

// A rank joins the barrier once its own messages have been taken, so when that ends there are none left to find.
void Exchange::drain() {
    flush();
    barrier(Clock::time_point::max());
    flush();
}

// As in `drain`. A ping that was left over could turn up on a later communicator.
void Exchange::end_watch() {
    Lock lock(mutex_);
    if (!channel_->has_watch()) return;
    const std::chrono::seconds timeout = channel_->timeout();
    channel_->stop_pinging();
    release(lock, true);
    flush();
    if (!barrier(Clock::now() + timeout)) abort_for_silence("some rank", timeout);
    lock.lock();
    channel_->stop_watch();
}

void Exchange::desert() {
    const std::lock_guard lock(mutex_);
    note_desertion();
    channel_->abandon();
    comm_ = MPI_COMM_NULL;
}

Traffic Exchange::traffic() const {
    const std::lock_guard lock(mutex_);
    return channel_->traffic;
}

} // namespace ceria::mpi::detail
