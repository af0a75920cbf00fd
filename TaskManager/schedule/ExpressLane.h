#pragma once

#include "graph/Graph.h"
#include "memory/Directory.h"
#include "schedule/DeviceRoster.h"
#include "schedule/DeviceRouter.h"
#include "schedule/Receipts.h"

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

namespace ceria::detail {

/// Lists a kernel as it is admitted, if all its ranges are in the homes of Buffers on its device and nothing that it
/// follows is still to be listed. Such an **express** task is ordered by `Ledgers`, and so costs no segment and no
/// edge. The lane serves one device at a time. Part of Core.
class ExpressLane {
public:
    /// Tasks that the lane has linked, and that Core has yet to look at, go to `declined`.
    ExpressLane(Graph& graph, Directory& directory, DeviceRoster& roster, DeviceRouter& router, Receipts& receipts,
                std::vector<Task*>& declined)
        : graph_(graph), ledgers_(graph.ledgers()), directory_(directory), roster_(roster), router_(router),
          receipts_(receipts), declined_(declined) {}

    /// For a task that has its serial. Returns false if it is the caller's to link.
    bool take(Task& task);
    /// Call it before a task is linked. It links the held tasks that this one may have to follow.
    void make_way_for(const Task& task) {
        if (!held_.empty()) link_held_before(task);
    }
    /// Goes on with the tasks that it holds for want of room in the lists.
    void resume() {
        if (!held_.empty()) take_held();
    }

    /// Call it whenever Core is about to be left alone.
    void forget_the_time() { far_from_.reset(); }

    /// Whether the last task that it tried is in a list that has yet to be sent.
    [[nodiscard]] bool is_filling() const { return is_running_ && roster_.proxies()[device_]->unsent() != 0; }

    /// For a linked task that has joined a list.
    void note_listed(Task& task);
    /// For each task as it ends.
    void end(const Task& task) {
        if (task.node.is_express) ledgers_.end(task);
        if (task.node.may_end_late) --late_enders_;
    }

private:
    enum class Outcome : std::uint8_t { taken, declined, lacks_room };

    /// A range of the task in hand.
    struct Named {
        const Access* access;
        std::uint32_t entry;
    };

    Outcome try_to_list(Task& task);
    bool may_not_start(const Task& task);
    Outcome wait_for_room(const DeviceProxy& proxy, bool was_running);
    [[nodiscard]] DeviceProxy* device_for(const Task& task);
    bool find_entries(const Task& task, const Binding& binding, DeviceProxy& proxy);
    bool open(Space& space, const DeviceProxy& proxy);
    bool check(const Access& access, Ledger::Entry& entry);
    [[nodiscard]] bool suits(const Segment& segment, const Space& space, bool writes) const;
    void survey(Space& space) const;
    bool find_predecessors(Task& task);
    void note_uses(Task& task);
    void take_held();
    void link_held_before(const Task& task);
    void link_first_held();

    Graph& graph_;
    Ledgers& ledgers_;
    Directory& directory_;
    DeviceRoster& roster_;
    DeviceRouter& router_;
    Receipts& receipts_;
    std::vector<Task*>& declined_;
    std::uint16_t device_ = 0;
    bool is_running_ = false;     ///< The last task that it tried was express.
    std::size_t late_enders_ = 0; ///< Linked tasks in lists that may end some time after those have completed.
    std::optional<Clock::time_point> far_from_;
    std::deque<Task*> held_; ///< In serial order.

    // Of the task in hand.
    std::vector<Named> named_;
    CommandNumbers after_;
    bool follows_linked_ = false; ///< It has opened a Buffer that unfinished tasks are linked to.
};

} // namespace ceria::detail
