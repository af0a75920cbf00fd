#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/DeviceProxy.h"
#include "schedule/Dispatcher.h"

#include <memory>
#include <utility>
#include <vector>

namespace ceria::detail {

/// Moves data for which no kernel is waiting: to the host, and ahead of time to a device. Part of Core.
///
/// A call that returns false has left the task waiting, and Core takes it up again when something has come.
class DataMover {
public:
    DataMover(Graph& graph, Directory& directory, const DeviceProxies& proxies, Dispatcher& dispatcher)
        : graph_(graph), directory_(directory), proxies_(proxies), dispatcher_(dispatcher) {}

    /// Sends for the segments that `is_needed(argument, segment)` and that the host lacks.
    template <class IsNeeded>
    bool gather(Task& task, IsNeeded is_needed) {
        for (std::size_t i = 0; task.node.reads_loosely && i < task.accesses.size(); ++i) {
            bool lacks = false;
            for_each_segment(task.accesses[i], [&](const Segment& segment) {
                lacks = lacks || (!directory_.is_home(segment) && is_needed(i, segment));
            });
            if (lacks) Graph::make_reads_whole(task);
        }
        Task* waiter = &task;
        for (std::size_t i = 0; i < task.accesses.size(); ++i) {
            for_each_segment(task.accesses[i], [&](Segment& segment) {
                if (directory_.is_home(segment) || !is_needed(i, segment)) return;
                proxies_[segment.residence.source]->fetch(segment, std::exchange(waiter, nullptr));
            });
        }
        return waiter != nullptr;
    }

    /// Sends for some bytes that the task names, and for no others.
    bool gather_within(Task& task, const Region& bytes) { return send_for(task, bytes, &task); }
    /// The same, but only `waiter` waits, if it is given.
    bool send_for(Task& task, const Region& bytes, Task* waiter = nullptr);
    /// Sends for the bytes of a view that has just been linked, if all that it follows is in lists. They then come with
    /// those lists, and not in one after them.
    void send_ahead_for(Task& view);
    /// Sends for what a task that has run left for its end, and does not have it wait.
    void start_write_backs(Task& task);

    /// Copies a prefetch's range, or the outputs that are written through, to their devices. A copy that cannot be
    /// made is left out, since the value is safe where it is.
    bool deliver(Task& task);

    /// Sends for all that only a device has of the Buffers.
    void recall_buffers();

    /// Forgets a Buffer that no task names, unless a list still writes its host memory.
    bool try_close(Space& space);
    /// The same as soon as it can, and then has the memory freed.
    void retire(Space& space, std::shared_ptr<void> storage);
    /// Call it when a list has completed.
    void free_retired();

private:
    struct Retired {
        Space* space;
        std::shared_ptr<void> storage;
    };

    bool deliver(Task& task, std::size_t argument, std::uint16_t device);

    Graph& graph_;
    Directory& directory_;
    const DeviceProxies& proxies_;
    Dispatcher& dispatcher_;
    std::vector<Retired> retired_;
    KernelEntry no_kernel_; ///< Its build only opens the device.
};

} // namespace ceria::detail
