#include "mpi/Channel.h"

#include "mpi/Process.h"

#include <fmt/core.h>

#include <algorithm>

namespace ceria::mpi::detail {

namespace {

constexpr std::chrono::milliseconds look_interval(2);

int size_of(MPI_Comm comm) {
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

bool is_large(std::size_t bytes) {
    return bytes > small_message_bytes;
}

} // namespace

Channel::Channel(MPI_Comm comm, Tags tags, const Journal& journal, std::chrono::seconds timeout)
    : comm_(comm), tags_(tags), open_transfers_(size_of(comm)), mailbox_(size_of(comm)), lookout_(journal) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    if (timeout.count() != 0 && size_of(comm) > 1) watch_.emplace(rank, size_of(comm), timeout);
}

void Channel::send(const Address& to, std::size_t batch, Packet packet) {
    if (has_given_up_) return;
    post(to.tag, {Kind::send, to.peer, packet.bytes, std::move(packet.storage), batch});
    ++unsent_.at(batch);
    ++open_transfers_[to.peer];
    if (is_large(packet.bytes)) ++large_sends_;
    if (!packet.is_elements) return;
    ++traffic.messages_sent;
    traffic.bytes_sent += packet.bytes;
}

// A synchronous send ends only when it is received, so no rank's queue of unexpected messages can grow without bound.
void Channel::post(int tag, Purpose purpose) {
    const void* const data = purpose.storage.get();
    const auto bytes = static_cast<int>(purpose.bytes);
    const int peer = purpose.peer;
    MPI_Issend(data, bytes, MPI_BYTE, peer, tag, comm_, requests_.add(std::move(purpose)));
}

void Channel::receive(const Address& from, const std::shared_ptr<IncomingMessage>& message) {
    if (has_given_up_) return ended_.push_back(message);
    ++open_transfers_[from.peer];
    if (std::optional<Mailbox::Pair> pair = mailbox_.expect(from, message)) start_receive(std::move(*pair));
}

void Channel::start_collective(const StartCollective& start) {
    start(comm_, requests_.add({Kind::collective}));
    is_in_collective_ = true;
}

bool Channel::advance() {
    bool has_news = find_messages();
    requests_.take_ended([&](Purpose& purpose) {
        has_news = has_news || purpose.kind != Kind::ping;
        end(purpose);
    });
    return has_news;
}

/// One probe serves all the receives that wait. Returns whether it has found a transfer.
bool Channel::find_messages() {
    bool has_news = false;
    // Open MPI reads from the network only after a probe has missed, so it takes two misses to be sure.
    for (int misses = 0; misses < 2;) {
        int is_there = 0;
        MPI_Message handle = MPI_MESSAGE_NULL;
        MPI_Status status;
        MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &is_there, &handle, &status);
        if (is_there == 0) {
            ++misses;
        } else if (take_message(status, handle)) {
            has_news = true;
        }
    }
    return has_news;
}

/// Returns whether it is a transfer.
bool Channel::take_message(const MPI_Status& status, MPI_Message handle) {
    const int peer = status.MPI_SOURCE;
    if (watch_) watch_->note_life(peer);
    if (status.MPI_TAG == tags_.note() || status.MPI_TAG == tags_.ping()) {
        // Either is so short that it has arrived whole.
        Journal::Progress progress;
        MPI_Mrecv(&progress, sizeof progress, MPI_BYTE, &handle, MPI_STATUS_IGNORE);
        if (lookout_ && status.MPI_TAG == tags_.note()) lookout_->hear({peer, progress});
        return false;
    }
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    const Mailbox::Envelope envelope{handle, static_cast<std::size_t>(bytes)};
    if (has_given_up_) {
        discard(envelope);
    } else if (std::optional<Mailbox::Pair> pair = mailbox_.announce(peer, status.MPI_TAG, envelope)) {
        is_large(envelope.bytes) ? large_pairs_.push_back(std::move(*pair)) : start_receive(std::move(*pair));
    }
    return true;
}

void Channel::start_large_receive() {
    if (large_pairs_.empty()) return;
    start_receive(std::move(large_pairs_.front()));
    large_pairs_.pop_front();
}

void Channel::start_receive(Mailbox::Pair pair) {
    const std::span<std::byte> room = pair.message->room_for(pair.envelope.bytes);
    MPI_Imrecv(room.data(), static_cast<int>(room.size()), MPI_BYTE, &pair.envelope.handle,
               requests_.add({Kind::receive, pair.peer, room.size(), nullptr, 0, std::move(pair.message)}));
    if (is_large(room.size())) ++large_receives_;
}

void Channel::discard(Mailbox::Envelope envelope) {
    Storage storage(new std::byte[envelope.bytes]);
    void* const room = storage.get();
    MPI_Imrecv(room, static_cast<int>(envelope.bytes), MPI_BYTE, &envelope.handle,
               requests_.add({Kind::other, 0, envelope.bytes, std::move(storage)}));
}

void Channel::end(Purpose& purpose) {
    switch (purpose.kind) {
    case Kind::collective: is_in_collective_ = false; return;
    case Kind::ping:
        if (watch_) watch_->note_answer(purpose.peer);
        return;
    case Kind::other: return;
    case Kind::send:
        --unsent_.at(purpose.batch);
        if (is_large(purpose.bytes)) --large_sends_;
        break;
    case Kind::receive:
        if (is_large(purpose.bytes)) --large_receives_;
        if (const std::optional<std::size_t> bytes = purpose.message->element_bytes()) {
            ++traffic.messages_received;
            traffic.bytes_received += *bytes;
        }
        ended_.push_back(std::move(purpose.message));
        break;
    }
    --open_transfers_[purpose.peer];
    if (watch_) watch_->note_life(purpose.peer);
}

void Channel::keep_watch(Clock::time_point now) {
    if (lookout_ && now >= next_look_ && is_busy()) {
        next_look_ = now + look_interval;
        for (const auto& [peer, progress] : lookout_->notes_due(peers(), now)) {
            Packet note = Packet::copy_of(std::as_bytes(std::span(&progress, 1)));
            post(tags_.note(), {Kind::other, peer, note.bytes, std::move(note.storage)});
        }
        if (lookout_->have_parted()) stop_transfers();
    }

    if (!watch_ || now < next_tick_) return;
    next_tick_ = std::max(next_tick_ + Watch::tick_interval, now);
    for (const int peer : watch_->tick(peers())) post(tags_.ping(), {Kind::ping, peer});
    if (const std::optional<int> lost = watch_->lost()) abort_for_silence(fmt::format("rank {}", *lost), timeout());
}

/// The ranks with which a transfer is open.
std::vector<int> Channel::peers() const {
    std::vector<int> found;
    for (std::size_t peer = 0; peer < open_transfers_.size(); ++peer) {
        if (open_transfers_[peer] != 0) found.push_back(static_cast<int>(peer));
    }
    return found;
}

void Channel::give_up() {
    lookout_.reset();
    stop_transfers();
}

void Channel::stop_transfers() {
    has_given_up_ = true;
    for (Mailbox::Pair& half : mailbox_.take_all()) {
        if (half.message) {
            --open_transfers_[half.peer];
            ended_.push_back(std::move(half.message));
        } else {
            discard(half.envelope);
        }
    }
}

void Channel::stop_pinging() {
    if (watch_) watch_->stop_pinging();
}

void Channel::stop_watch() {
    watch_.reset();
}

void Channel::abandon() {
    requests_.abandon();
    stop_watch();
}

bool Channel::is_busy() const {
    const std::size_t unhurried = watch_ && watch_->is_pinging() ? watch_->open_pings() : 0;
    return requests_.size() > unhurried || mailbox_.is_awaited() || !large_pairs_.empty();
}

} // namespace ceria::mpi::detail
