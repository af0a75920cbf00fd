#pragma once

// A message has one or more parts, and each part has a task at either end. It holds their elements back to back, with
// no header. If a failure has marked some part it has another size, by which the receiver knows it. Each part is then
// the length of a text and that text, or a zero and its elements.

#include <ceria/Error.h>
#include <ceria/Tile.h>
#include <ceria/detail/Outside.h>
#include <ceria/mpi/Buffer.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ceria::mpi::detail {

using Rows = Tile<std::byte>;
using ConstRows = Tile<const std::byte>;
using Storage = std::unique_ptr<std::byte[]>; // NOLINT(modernize-avoid-c-arrays): a vector would be zeroed first

/// Up to this size, copying a message takes less time than waking another thread to do it.
inline constexpr std::size_t small_message_bytes = std::size_t{64} << 10;

/// The error of a receive whose elements a failure on another rank has marked.
class Relayed : public Error {
public:
    using Error::Error;
};

void copy_rows(ConstRows from, Rows to);

/// What is given to MPI.
struct Packet {
    static Packet copy_of(std::span<const std::byte> bytes);

    Storage storage;
    std::size_t bytes = 0;
    bool is_elements = false; ///< And nothing else.
};

/// Collects the parts of a message from their tasks, in any order and on any threads. It takes no room for the elements
/// until the first of them come.
class OutgoingMessage {
public:
    /// Gives it one more part, before any is filled.
    void add_part(std::size_t bytes);
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

    /// Each returns the packet if that was the last part to come. A part that has come already stays as it is.
    std::optional<Packet> fill(std::size_t part, ConstRows elements);
    std::optional<Packet> fail(std::size_t part, std::string reason);

private:
    struct Part {
        std::size_t offset;
        std::size_t bytes;
        bool has_come = false;
        std::string failure = {};
    };

    std::optional<Packet> count_in(Part& part);
    [[nodiscard]] Packet with_failures() const;

    std::mutex mutex_;
    std::vector<Part> parts_;
    std::size_t bytes_ = 0;
    std::size_t come_ = 0;
    Storage storage_;
};

/// Holds the tasks that wait for the parts of a message, and ends them when it has come.
class IncomingMessage {
public:
    explicit IncomingMessage(std::size_t parts) : parts_(parts) {}

    /// Keeps a running task open until its part is in `target`. Returns whether every part now has its task, so that
    /// the message can be received. Only this may be called on several threads at once.
    bool await(std::size_t part, Rows target, SchedTask& running);

    /// Where MPI is to put a packet of that size. That is the target itself if there is one, and it has no gaps.
    std::span<std::byte> room_for(std::size_t bytes);
    /// The bytes of the packet, if it is elements and nothing else.
    [[nodiscard]] std::optional<std::size_t> element_bytes() const;

    /// Ends the tasks: with the packet, or with a failure if it was never given room.
    void finish();

private:
    struct Part {
        Rows target;
        ceria::detail::Task* task = nullptr;
    };

    std::mutex mutex_;
    std::vector<Part> parts_;
    std::size_t awaited_ = 0;
    std::size_t expected_bytes_ = 0;
    std::span<std::byte> room_;
    Storage storage_; ///< Null if the room is the target.
};

} // namespace ceria::mpi::detail
