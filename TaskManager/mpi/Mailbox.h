#pragma once

#include "mpi/Address.h"
#include "mpi/Message.h"

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace ceria::mpi::detail {

/// Pairs the messages that MPI has announced with the receives that wait for them. Either may come first, and any
/// number may wait.
class Mailbox {
public:
    /// The announcement of a message. Its sender goes on waiting until it is received.
    struct Envelope {
        MPI_Message handle = MPI_MESSAGE_NULL;
        std::size_t bytes = 0;
    };

    /// One of the two is missing until it is complete.
    struct Pair {
        int peer = 0;
        Envelope envelope;
        std::shared_ptr<IncomingMessage> message;
    };

    explicit Mailbox(int ranks) : announced_(ranks) {}

    /// Each returns the pair, if this completes it.
    std::optional<Pair> announce(int peer, int tag, Envelope envelope) {
        const Address from{peer, Tags::number_of(tag, announced_[peer]++), tag};
        const auto [entry, is_new] = halves_.try_emplace(from, Pair{peer, envelope, nullptr});
        if (is_new) return std::nullopt;
        --waiting_;
        return Pair{peer, envelope, std::move(halves_.extract(entry).mapped().message)};
    }
    std::optional<Pair> expect(const Address& from, const std::shared_ptr<IncomingMessage>& message) {
        const auto [entry, is_new] = halves_.try_emplace(from, Pair{from.peer, {}, message});
        if (!is_new) return Pair{from.peer, halves_.extract(entry).mapped().envelope, message};
        ++waiting_;
        return std::nullopt;
    }

    /// Whether any receive waits.
    [[nodiscard]] bool is_awaited() const { return waiting_ != 0; }

    /// Empties it, and returns the pairs that are not complete.
    std::vector<Pair> take_all() {
        std::vector<Pair> all;
        all.reserve(halves_.size());
        for (auto& [address, half] : std::exchange(halves_, {})) all.push_back(std::move(half));
        waiting_ = 0;
        return all;
    }

private:
    std::vector<std::uint64_t> announced_; ///< By each rank, so far.
    std::map<Address, Pair> halves_;
    std::size_t waiting_ = 0;
};

} // namespace ceria::mpi::detail
