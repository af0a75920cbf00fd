#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>

namespace ceria::mpi::detail {

/// A rank sends its messages in batches of at most so many, and has at most two batches on their way.
inline constexpr std::size_t batch_messages = 512;

/// Names a message of elements, at either of its ends.
struct Address {
    int peer;
    std::uint64_t number; ///< Among the messages from its sender to its receiver, in spawn order.
    int tag;

    friend bool operator<(const Address& a, const Address& b) {
        return std::tie(a.peer, a.number, a.tag) < std::tie(b.peer, b.number, b.tag);
    }
};

/// The use of MPI's tags. That of a message of elements has the low bits of its number, and above them a part of the
/// digest of the calls so far. So ranks that have made different calls as a rule find no message of each other's.
class Tags {
public:
    explicit Tags(int largest) : largest_(largest) {}

    [[nodiscard]] int note() const { return largest_; }
    [[nodiscard]] int ping() const { return largest_ - 1; }

    [[nodiscard]] Address address(int peer, std::uint64_t number, std::uint64_t digest) const {
        const std::uint64_t digests = static_cast<std::uint64_t>(ping()) / numbers;
        return {peer, number, static_cast<int>((digest >> 32) % digests * numbers + number % numbers)};
    }

    /// The whole number of a message that comes after `earlier` others from its sender. They may come in any order, but
    /// the two numbers are less than two batches apart.
    [[nodiscard]] static std::uint64_t number_of(int tag, std::uint64_t earlier) {
        const std::uint64_t lowest = earlier - numbers / 2;
        return lowest + (static_cast<std::uint64_t>(tag) - lowest) % numbers;
    }

private:
    static constexpr std::uint64_t numbers = 4 * batch_messages;

    int largest_;
};

} // namespace ceria::mpi::detail
