#pragma once

#include "gpu/TaskList.h"
#include "graph/Task.h"
#include "memory/Directory.h"
#include "schedule/Costs.h"
#include "schedule/DataMover.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace ceria::detail {

/// Chooses among workers by expected finish time: the queue, plus moving the data, plus the measured cost. Part of
/// Core.
class Placement {
public:
    struct Choice {
        std::int16_t worker; ///< A device, or `Node::on_host`.
        float seconds;       ///< What it adds to that worker's queue.
        bool is_habit;       ///< It repeats an earlier one, and its task is not booked.
        bool is_probe;       ///< It is made only to measure.
    };

    Placement(const Directory& directory, const DeviceProxies& proxies, unsigned cpu_workers)
        : directory_(directory), proxies_(proxies), cpu_workers_(cpu_workers) {}

    /// Call it once the proxies are there.
    void open(StoredCosts stored);

    /// Chooses among at least two places, of which one is a device. Returns nothing if it holds the task until more has
    /// been measured.
    std::optional<Choice> choose(Task& task, Places candidates);
    /// Counts the task in the queue of the worker just chosen for it.
    void book(Task& task, const Choice& choice);
    /// Takes a booked task out of the queue, and adds tasks that need no longer be held to `released`.
    void unbook(Task& task, std::vector<Task*>& released);

    /// For `command::Invocation::timed_from`.
    [[nodiscard]] static std::uint32_t timed_from(const Task& task);
    /// Learns from a list that has completed, and from its timed launches. Its tasks have not ended.
    void completed(const TaskList& list);

    // For every task that the CPU workers run, booked or not.
    void started_on_cpu() { ++host_.tasks; }
    void ran_on_cpu(const Task& task, float seconds);

    [[nodiscard]] StoredCosts costs() const { return costs_.to_store(); }

private:
    struct Queue {
        double booked = 0;
        std::size_t booked_tasks = 0;
        std::size_t booked_width = 0; ///< The CPU workers that those would keep busy.
        std::size_t tasks = 0;        ///< On the host, all that it has been given.
        float usual_task = 0;
        float bus_rate = 0;        ///< Bytes a second.
        float shared_bus_rate = 0; ///< The same while no CPU worker is free to pack.
    };

    /// One worker's prospects for a task.
    struct Bid {
        std::int16_t worker = Node::on_host;
        Timing* timing = nullptr;
        bool is_known = false;
        float latency = 0; ///< From its start to its end, with its data there.
        float busy = 0;    ///< What it takes from the worker's throughput, with its data there.
        float moves = 0;   ///< The time of the copies that it needs.
        float charge = 0;  ///< The part of that which later tasks will not earn back.
        float packing = 0; ///< The host cores' time for those.
    };

    static void launched(const command::Invocation& launch);
    static bool may_follow_habit(const Task& task, const Cost& cost, Places candidates);
    Bid bid_for(const Task& task, Cost& cost, std::int16_t worker) const;
    void add_moves(const Task& task, Bid& bid) const;
    [[nodiscard]] bool must_move(const Access& access, const Segment& segment, std::int16_t worker) const;
    [[nodiscard]] bool is_upgrade(const Bid& bid, const Segment& segment) const;
    [[nodiscard]] const Bid* probe_among(const Task& task, const Cost& cost) const;
    [[nodiscard]] const Bid* soonest(const Task& task) const;
    [[nodiscard]] float queue_of(std::int16_t worker) const;
    [[nodiscard]] std::size_t width_of(const Task& task) const;
    [[nodiscard]] bool are_cores_busy() const {
        return host_.booked_width + host_.tasks >= cpu_workers_ + std::min(host_.tasks, host_.booked_tasks);
    }
    Queue& queue(std::int16_t worker) { return worker == Node::on_host ? host_ : devices_[worker]; }

    const Directory& directory_;
    const DeviceProxies& proxies_;
    unsigned cpu_workers_;
    CostTable costs_;
    Queue host_;
    std::vector<Queue> devices_;
    std::vector<Bid> bids_; ///< For the task being placed. The host's is the last.
    Cost* chosen_cost_ = nullptr;
};

} // namespace ceria::detail
