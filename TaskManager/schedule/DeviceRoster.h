#pragma once

#include "graph/Graph.h"
#include "graph/Task.h"
#include "schedule/DeviceProxy.h"
#include "schedule/Dispatcher.h"
#include "schedule/Setback.h"

#include <ceria/DeviceInfo.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

namespace ceria::detail {

/// Which devices there are and which of them a task may use. They are looked for when a task first needs one. Part of
/// Core.
class DeviceRoster {
public:
    explicit DeviceRoster(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

    [[nodiscard]] const DeviceProxies& proxies() const { return proxies_; }

    /// Returns true if the devices are not known yet. It then keeps the task until they are.
    bool holds_back(Task& task) {
        const bool is_settled = discovery_ == Discovery::done && !setback_.error;
        return !is_settled && await_discovery(task);
    }
    void add(std::unique_ptr<DeviceProxy> proxy);
    /// Call it once the devices that were found have been added. Returns the tasks that waited.
    std::vector<Task*> end_discovery(Setback setback);
    void retire(std::uint16_t device) { working_ &= ~device_place(device); }
    void reinstate(std::uint16_t device) {
        proxies_[device]->reinstate();
        working_ |= device_place(device);
    }
    [[nodiscard]] bool has_retired() const { return working_ != all_; }

    /// The working devices that a task is set to, has a kernel for, and has not been refused by.
    [[nodiscard]] Places allowed_for(const Task& task) const {
        return able_to_run(task) & working_ & ~task.booking.excluded;
    }
    /// The working devices that could run all of a bundle.
    [[nodiscard]] Places allowed_for(const Bundle& bundle) const;
    /// Whether `allowed_for` has any. If not, and the task has no CPU function either, it throws the reason.
    [[nodiscard]] bool has_device_for(const Task& task) const { return allowed_for(task) != 0 || explain_lack(task); }

private:
    enum class Discovery : std::uint8_t { not_started, running, done };

    bool await_discovery(Task& task);
    [[nodiscard]] bool explain_lack(const Task& task) const;
    [[nodiscard]] Places able_to_run(const Task& task) const {
        Places able = 0;
        for (const KernelEntry* entry = task.kernel; entry != nullptr; entry = entry->other)
            able |= entry->api ? running_[*entry->api] : all_;
        if (task.where.index == Where::any_index) return able;
        return static_cast<std::size_t>(task.where.index) < most_devices ? able & device_place(task.where.index) : 0;
    }

    Dispatcher& dispatcher_;
    DeviceProxies proxies_;
    Places all_ = 0;
    Places working_ = 0;    ///< The devices that are not retired.
    ByApi<Places> running_; ///< The devices that run each back end.
    Discovery discovery_ = Discovery::not_started;
    Setback setback_;
    std::vector<Task*> waiting_;
};

} // namespace ceria::detail
