#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/DataMover.h"
#include "schedule/DeviceRoster.h"
#include "schedule/Dispatcher.h"
#include "schedule/ExpressLane.h"

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>

namespace ceria::detail {

/// Some of a Buffer in one device's memory, for a queue of the program's. Its task names the bytes.
struct Loan {
    std::uint16_t device = 0;
    std::uint32_t alignment = 1;
    /// Set for a new Buffer, whose value is in that memory of the program's. Adopting it is ending this loan.
    std::optional<DeviceAddress> adopted;

    /// Once this is set, the next two may be read. Else its task ends with an error.
    std::atomic<bool> is_made{false};
    DeviceAddress address;
    std::uint64_t list = 0; ///< The queue may follow the device once the lists up to this one are with the driver.

    // Core's.
    Space* space = nullptr;
    Region region = {};
    bool writes = false;
    Copy* copy = nullptr;
    bool is_awaited = false; ///< Its device counts it so.
    bool has_ended = false;
};

/// Lends Buffers' device memory to the program. Part of Core.
///
/// A loan's task takes its turn like a kernel with no command: it follows its predecessors into the device's lists, and
/// later tasks follow it. The program's thread then orders the queues, through the device's `Interop`.
class Lender {
public:
    Lender(Graph& graph, Directory& directory, DeviceRoster& roster, DataMover& mover, ExpressLane& lane,
           Dispatcher& dispatcher)
        : graph_(graph), directory_(directory), roster_(roster), mover_(mover), lane_(lane), dispatcher_(dispatcher) {}

    /// For a loan whose task has just been admitted.
    void expect(Loan& loan) { set_awaited(loan, !loan.has_ended); }
    /// Returns false if the loan's task now waits, and is to be started again. Else that has run.
    bool start(Task& task);

    /// Takes the memory back, or calls off a loan that has not been made. Unless there is an `error`, the device
    /// follows the program's queue by now. If there is one, what the program may have written is lost to it.
    void end(Loan& loan, const std::exception_ptr& error = nullptr);
    /// Ends a loan of a whole anchored Buffer that nothing will name again. Ceria then leaves its memory alone.
    void end_for_good(Loan& loan);

private:
    bool try_to_lend(Task& task, Loan& loan);
    /// Returns false if the task now waits for the device to be opened.
    bool open_device(Task& task, const Loan& loan);
    bool stock_and_lend(Task& task, Loan& loan, const Demand& demand);
    void lend(Task& task, Loan& loan, Copy& copy);
    void set_awaited(Loan& loan, bool is_awaited);
    void note_written(const Loan& loan);
    void unpin(Loan& loan);

    Graph& graph_;
    Directory& directory_;
    DeviceRoster& roster_;
    DataMover& mover_;
    ExpressLane& lane_;
    Dispatcher& dispatcher_;
};

} // namespace ceria::detail
