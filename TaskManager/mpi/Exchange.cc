#include "mpi/Exchange.h"

#include "mpi/Pacing.h"
#include "mpi/Process.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace ceria::mpi::detail {

namespace {

constexpr std::size_t longest_text = 16384;
constexpr std::chrono::milliseconds look_interval(2);

Exchange::Storage copy_of(std::span<const std::byte> bytes) {
    Exchange::Storage copy(new std::byte[bytes.size()]);
    std::ranges::copy(bytes, copy.get());
    return copy;
}

} // namespace

Exchange::Exchange(MPI_Comm comm, const Journal& journal) : mutex_(mutex_for_calls(own_mutex_)), lookout_(journal) {
    std::unique_lock lock(mutex_);
    MPI_Comm_dup(comm, &comm_);
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
    int* bound = nullptr;
    int is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &is_set);
    note_tag_ = *bound;

    // The ranks fail together, since the others would wait for one that failed alone.
    int lacking = size_;
    try {
        thread_ = std::thread([this] {
            try {
                run();
            } catch (const std::exception& error) {
                abort_job(std::string("its transfers cannot go on: ") + error.what());
            }
        });
    } catch (const std::exception&) {
        lacking = rank_;
    }
    MPI_Allreduce(MPI_IN_PLACE, &lacking, 1, MPI_INT, MPI_MIN, comm_);
    if (lacking == size_) return;
    lock.unlock();
    stop();
    throw Error(fmt::format("rank {} cannot start a thread for its transfers: it is at its limit of threads or memory",
                            lacking));
}

Exchange::~Exchange() {
    stop();
}

void Exchange::stop() {
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    stir();
    if (comm_ != MPI_COMM_NULL) MPI_Comm_free(&comm_);
    lock.unlock();
    if (thread_.joinable()) thread_.join();
}

void Exchange::send(Address to, std::size_t batch, Storage message, std::size_t bytes) {
    wake_promptly();
    const std::lock_guard lock(mutex_);
    if (has_given_up_) return;
    post(to, batch, std::move(message), bytes);
    ++traffic_.messages_sent;
    traffic_.bytes_sent += bytes;
}

// A failure is told from elements by its size alone, so that those need no header and land where they belong.
void Exchange::send_failure(Address to, std::size_t batch, std::string text, std::size_t expected) {
    text.resize(std::min(text.size(), longest_text));
    if (text.size() == expected) text += ' ';
    const std::lock_guard lock(mutex_);
    if (!has_given_up_) post(to, batch, copy_of(std::as_bytes(std::span(text))), text.size());
}

// A synchronous send ends only when it is received, so no rank's queue of unexpected messages can grow without bound.
void Exchange::post(Address to, std::size_t batch, Storage message, std::size_t bytes) {
    outgoing_.push_back({std::move(message), batch, to.peer});
    MPI_Issend(outgoing_.back().message.get(), static_cast<int>(bytes), MPI_BYTE, to.peer, to.tag, comm_,
               &requests_.emplace_back());
    ++unsent_[batch];
    stir();
}

void Exchange::await_batch(std::size_t batch) {
    std::unique_lock lock(mutex_);
    sent_.wait(lock, [&] { return unsent_[batch] == 0 || has_given_up_; });
}

void Exchange::flush() {
    std::unique_lock lock(mutex_);
    sent_.wait(lock, [&] { return requests_.empty(); });
}

std::optional<std::string> Exchange::receive(Address from, std::span<std::byte> room) {
    wake_promptly();
    Wait wait{from, room};
    std::unique_lock lock(mutex_);
    await(wait, lock, Clock::time_point::max());
    if (wait.text) return std::move(wait.text);
    ++traffic_.messages_received;
    traffic_.bytes_received += room.size();
    return std::nullopt;
}

bool Exchange::complete(const std::function<void(MPI_Comm, MPI_Request*)>& start, Clock::time_point deadline) {
    Wait wait;
    std::unique_lock lock(mutex_);
    start(comm_, &wait.request);
    return await(wait, lock, deadline);
}

bool Exchange::await(Wait& wait, std::unique_lock<std::mutex>& lock, Clock::time_point deadline) {
    advance(wait);
    if (wait.is_over) return true;
    waits_.push_back(&wait);
    stir();
    wait.ended.wait_until(lock, deadline, [&] { return wait.is_over; });
    if (!wait.is_over) std::erase(waits_, &wait);
    return wait.is_over;
}

/// Returns whether it has a message under way, or has ended.
bool Exchange::advance(Wait& wait) {
    if (wait.sought && has_given_up_) {
        wait.text = "a transfer was given up, since the ranks did not make the same calls";
        return wait.is_over = true;
    }
    if (wait.sought) {
        int is_there = 0;
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Status status;
        MPI_Improbe(wait.sought->peer, wait.sought->tag, comm_, &is_there, &message, &status);
        if (is_there == 0) return false;
        wait.sought.reset();
        int bytes = 0;
        MPI_Get_count(&status, MPI_BYTE, &bytes);
        void* room = wait.room.data();
        if (static_cast<std::size_t>(bytes) != wait.room.size()) room = wait.text.emplace(bytes, ' ').data();
        MPI_Imrecv(room, bytes, MPI_BYTE, &message, &wait.request);
    }
    int has_ended = 0;
    MPI_Test(&wait.request, &has_ended, MPI_STATUS_IGNORE);
    wait.is_over = has_ended != 0;
    return wait.is_over || !wait.room.empty();
}

bool Exchange::advance_sends() {
    if (requests_.empty()) return false;
    finished_.resize(requests_.size());
    int count = 0;
    MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, finished_.data(), MPI_STATUSES_IGNORE);
    if (count == 0) return false;
    for (const int index : std::span(finished_).first(count)) {
        outgoing_[index].message = nullptr;
        if (--unsent_[outgoing_[index].batch] == 0) sent_.notify_all();
    }
    std::erase(requests_, MPI_REQUEST_NULL);
    std::erase_if(outgoing_, [](const Outgoing& outgoing) { return !outgoing.message; });
    return true;
}

bool Exchange::discard_one() {
    int is_there = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &is_there, &message, &status);
    if (is_there == 0) return false;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    // It is kept like a message that is being sent, until its request ends.
    outgoing_.push_back({Storage(new std::byte[bytes]), 0, status.MPI_SOURCE});
    MPI_Imrecv(outgoing_.back().message.get(), bytes, MPI_BYTE, &message, &requests_.emplace_back());
    ++unsent_[0];
    return true;
}

void Exchange::look_out(Clock::time_point now) {
    if (!lookout_ || now < next_look_ || (waits_.empty() && requests_.empty())) return;
    next_look_ = now + look_interval;
    for (;;) {
        int is_there = 0;
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Status status;
        MPI_Improbe(MPI_ANY_SOURCE, note_tag_, comm_, &is_there, &message, &status);
        if (is_there == 0) break;
        // It is so short that it has arrived whole.
        Journal::Progress progress;
        MPI_Mrecv(&progress, sizeof progress, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        lookout_->hear({status.MPI_SOURCE, progress});
    }

    std::vector<int> peers;
    for (const Wait* wait : waits_) {
        if (wait->sought) peers.push_back(wait->sought->peer);
    }
    for (const Outgoing& outgoing : outgoing_) {
        if (outgoing.batch != note_batch) peers.push_back(outgoing.peer);
    }
    for (const auto& [peer, progress] : lookout_->notes_due(peers, now))
        post({peer, note_tag_}, note_batch, copy_of(std::as_bytes(std::span(&progress, 1))), sizeof progress);
    if (lookout_->have_parted() && !has_given_up_) stop_transfers();
}

void Exchange::stop_transfers() {
    has_given_up_ = true;
    sent_.notify_all();
    stir();
}

void Exchange::stir() {
    is_stirred_ = true;
    stirred_.notify_one();
}

void Exchange::run() {
    pthread_setname_np(pthread_self(), "ceria-mpi");
    wake_promptly();
    std::unique_lock lock(mutex_);
    Pacing pacing;
    while (!is_stopping_) {
        bool has_news = std::exchange(is_stirred_, false);
        for (Wait* wait : waits_) {
            has_news = advance(*wait) || has_news;
            if (wait->is_over) wait->ended.notify_one();
        }
        std::erase_if(waits_, [](const Wait* wait) { return wait->is_over; });
        has_news = advance_sends() || has_news;
        has_news = (is_draining_ && discard_one()) || has_news;

        const Clock::time_point now = Clock::now();
        look_out(now);
        const Clock::duration nap = pacing.nap_after(has_news, now);
        if (waits_.empty() && requests_.empty()) {
            stirred_.wait(lock, [&] { return is_stirred_; });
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
    traffic_.messages_sent += carried.messages_sent;
    traffic_.bytes_sent += carried.bytes_sent;
    traffic_.messages_received += carried.messages_received;
    traffic_.bytes_received += carried.bytes_received;
}

void Exchange::give_up() {
    const std::lock_guard lock(mutex_);
    lookout_.reset();
    stop_transfers();
}

// A rank joins the barrier once its own messages have been taken, so when that ends there are none left to find.
void Exchange::drain() {
    const auto await_requests = [&](bool is_draining) {
        std::unique_lock lock(mutex_);
        is_draining_ = is_draining;
        stir();
        sent_.wait(lock, [&] { return requests_.empty(); });
    };
    await_requests(true);
    complete([](MPI_Comm comm, MPI_Request* request) { MPI_Ibarrier(comm, request); });
    await_requests(false);
}

void Exchange::desert() {
    const std::lock_guard lock(mutex_);
    note_desertion();
    for (Outgoing& outgoing : outgoing_) static_cast<void>(outgoing.message.release());
    outgoing_.clear();
    requests_.clear();
    comm_ = MPI_COMM_NULL;
}

Traffic Exchange::traffic() const {
    const std::lock_guard lock(mutex_);
    return traffic_;
}

} // namespace ceria::mpi::detail
