#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/DataMover.h"
#include "schedule/DeviceProxy.h"
#include "schedule/DeviceRoster.h"
#include "schedule/HostCopies.h"
#include "schedule/Placement.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace ceria::detail {

/// What has become of a task that may use a device.
enum class Route : std::uint8_t {
    listed, ///< It is in a device's open list.
    parked, ///< It waits for something, and Core will take it up again when that has come.
    /// No device is to run it: it has failed, is empty, is left to its CPU function, or is a bundle that must spawn its
    /// members.
    host,
};

/// Takes a task or a replay's bundle to a device's list: it chooses the device, and then sees to the programs, room in
/// the list, and the data. Part of Core.
class DeviceRouter {
public:
    /// Tasks that are to be started again go to `agenda`.
    DeviceRouter(Graph& graph, Directory& directory, DeviceRoster& roster, Placement& placement, DataMover& mover,
                 HostCopies& host_copies, std::vector<Task*>& agenda)
        : graph_(graph), directory_(directory), roster_(roster), proxies_(roster.proxies()), placement_(placement),
          mover_(mover), host_copies_(host_copies), agenda_(agenda) {}

    /// An error becomes the task's own.
    Route route(Task& task);
    /// For a task that is to be express. After `Route::host` nothing has happened to it.
    Route list_express(Task& task, DeviceProxy& proxy, const Binding& binding, std::span<const CommandNumber> after);

    /// From now on a task runs as its CPU function or fails. For when the drivers are about to be torn down.
    void close() { is_closed_ = true; }
    [[nodiscard]] bool is_closed() const { return is_closed_; }
    /// Has a reducing task started afresh once an earlier one has started or ended. It gives up its place, which that
    /// one may need.
    void wait_for_earlier_reduction(Task& task) {
        unplace(task);
        task.node.stage = Node::Stage::waiting;
    }

private:
    Route try_route(Task& task);
    Route recover(Task& task);

    // These set the task's `device`, which may be `on_host`, or return false having left it to wait.
    bool place_task(Task& task);
    bool place_bundle(Task& task);
    [[nodiscard]] std::int16_t place_of_copy(const Task& task) const;
    std::optional<Places> candidates_for(Task& task);
    void unplace(Task& task);

    Route list_task(Task& task, DeviceProxy& proxy);
    Route list_bound(Task& task, DeviceProxy& proxy, const Binding& binding);
    Route list_bundle(Task& task, DeviceProxy& proxy);
    bool find_own_kernels(Task& task, DeviceProxy& proxy, const Binding& binding);
    bool find_folds(Task& task, DeviceProxy& proxy, const Binding& binding);
    bool find_packer(Task& task, DeviceProxy& proxy, const Binding& binding);
    template <class HasValues>
    bool gather(Task& task, const DeviceProxy& proxy, HasValues has_values);

    Graph& graph_;
    Directory& directory_;
    DeviceRoster& roster_;
    const DeviceProxies& proxies_;
    Placement& placement_;
    DataMover& mover_;
    HostCopies& host_copies_;
    std::vector<Task*>& agenda_;
    // Of the task being listed.
    std::vector<Kernel*> folds_;
    StandIns stand_ins_;
    bool is_closed_ = false;
};

} // namespace ceria::detail
