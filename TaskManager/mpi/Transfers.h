#pragma once

#include "mpi/Exchange.h"
#include "mpi/Patch.h"

#include <ceria/Error.h>
#include <ceria/TaskManager.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace ceria::mpi::detail {

/// The error of a send whose elements a failure on this rank has marked. Its receiver gets a `Relayed`.
class Unsent : public Error {
public:
    using Error::Error;
};

std::string text_of(const std::exception_ptr& error);

/// Spawns the layer's own tasks in this rank's manager.
///
/// Both ranks of a transfer spawn their half at the same place in the serial order. A send copies its bytes and ends at
/// once. A receive stays open until its bytes are there, and holds no thread. Nothing ever waits for a later call of
/// the Cluster, and so nothing waits for ever.
class Transfers {
public:
    /// What both ranks of a transfer know of it.
    struct Route {
        int from;
        int to;
        std::size_t element;  ///< In bytes. No message ends inside one.
        std::uint64_t digest; ///< Of the calls so far.
    };

    Transfers(TaskManager& manager, Exchange& exchange);

    /// Spawns this rank's half, if any, of overwriting `target` with `source`. The two have one shape, and each rank
    /// looks only at its own. Small ones wait for `flush`, so that those of one route can share a message.
    void move(const Route& route, const Patch& source, const Patch& target);
    /// Call it before anything is spawned that must follow the moves so far. No two of those may have a target in
    /// common.
    void flush();

    /// The two halves of folding one rank's share of a reduction into another's target.
    void send_share(const Route& route, const Patch& share);
    void fold_share(const Route& route, const Patch& target, const std::shared_ptr<const Reducer>& reducer);

    /// A new Buffer that a task fills with the reducer's identity.
    BufferRange<std::byte> make_identity(const std::shared_ptr<const Reducer>& reducer, std::size_t count,
                                         std::size_t element);

    /// Zeroes the bytes, and gives their whole pages back to the system.
    void discard(const Patch& bytes);

    /// Spawns a task that fails with `error`, and marks `output`.
    void fail(const Job& job, const std::string& name, const std::exception_ptr& error, const Argument& output);

private:
    /// The parts of a message that has yet to be spawned.
    struct Draft {
        Route route;
        std::vector<Patch> parts = {};
        std::size_t bytes = 0;
    };

    void spawn_message(const Route& route, std::span<const Patch> parts);
    void send(const Route& route, std::span<const Patch> parts);
    void receive(const Route& route, std::span<const Patch> parts, const std::shared_ptr<const Reducer>& reducer);
    void open_batch();

    TaskManager& manager_;
    Exchange& exchange_;
    std::vector<std::uint64_t> sent_to_;
    std::vector<std::uint64_t> received_from_;
    std::map<std::pair<int, int>, Draft> drafts_; ///< By sender and receiver.
    std::size_t batch_ = 0;
    std::size_t batch_cost_ = 0;

    // Tasks name these only to be put in order. Unlike `wait_for`, an `overwrite` passes no failure on.
    std::array<int, 2> batches_{};
    int gate_ = 0;
};

} // namespace ceria::mpi::detail
