#pragma once

#include "mpi/Exchange.h"
#include "mpi/Patch.h"

#include <ceria/Error.h>
#include <ceria/TaskManager.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

namespace ceria::mpi::detail {

/// The error of a receive whose elements a failure on another rank has marked.
class Relayed : public Error {
public:
    using Error::Error;
};

/// The error of a send whose elements a failure on this rank has marked. Its receiver gets a `Relayed`.
class Unsent : public Error {
public:
    using Error::Error;
};

std::string text_of(const std::exception_ptr& error);

/// Spawns the layer's own tasks in this rank's manager.
///
/// Both ranks of a transfer spawn their half at the same place in the serial order. A send copies its bytes and ends at
/// once. A receive holds an I/O thread until its bytes are there, so receives take turns in a few lanes. Nothing ever
/// waits for what is later in the serial order, and so nothing waits for ever.
class Transfers {
public:
    /// What both ranks of a transfer know of it.
    struct Route {
        int from;
        int to;
        std::size_t element; ///< In bytes. No message ends inside one.
        std::uint64_t
            program; ///< A digest of the calls so far. Ranks that differ in it find no message of each other's.
    };

    Transfers(TaskManager& manager, Exchange& exchange);

    /// Spawns this rank's part, if any, in overwriting `target` with `source`, or with a `reducer` in folding it in.
    /// The two have one shape, and each rank looks only at its own.
    void move(const Route& route, const Patch& source, const Patch& target,
              const std::shared_ptr<const Reducer>& reducer = nullptr);

    /// A new Buffer that a task fills with the reducer's identity.
    BufferRange<std::byte> make_identity(const std::shared_ptr<const Reducer>& reducer, std::size_t count,
                                         std::size_t element);

    /// Zeroes the bytes, and gives their whole pages back to the system.
    void discard(const Patch& bytes);

    /// Spawns a task that fails with `error`, and marks `output`.
    void fail(const Job& job, const std::string& name, const std::exception_ptr& error, const Argument& output);

private:
    static constexpr std::size_t lane_count = 4;

    void send(Exchange::Address to, const Patch& source);
    void receive(Exchange::Address from, const Patch& target, const std::shared_ptr<const Reducer>& reducer);
    void open_batch();
    [[nodiscard]] int next_tag(std::uint64_t& sequence, std::uint64_t program) const;

    TaskManager& manager_;
    Exchange& exchange_;
    std::vector<std::uint64_t> sent_to_;
    std::vector<std::uint64_t> received_from_;
    std::uint64_t receives_ = 0;
    std::size_t batch_ = 0;
    std::size_t batch_cost_ = 0;

    // Tasks name these only to be put in order. Unlike `wait_for`, an `overwrite` passes no failure on.
    std::array<int, lane_count> lanes_{};
    std::array<int, 2> batches_{};
    int gate_ = 0;
};

} // namespace ceria::mpi::detail
