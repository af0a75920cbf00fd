#pragma once

#include "gpu/Straggler.h"
#include "gpu/TaskList.h"
#include "graph/Task.h"
#include "schedule/Binding.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace ceria::detail {

/// Chooses which of a device's tasks run as a `Straggler`, and owns those until they are answered.
///
/// Lists end whole and in order, so one long kernel would hold back every request in its list and the next. As a
/// straggler it costs a launch of its own, and its successors a trip to the host. That pays only while the device
/// serves several groups at once.
class Stragglers {
public:
    /// Until it is called there are none.
    void fit_to(const DeviceLimits& limits) {
        first_guess_ = static_cast<float>(limits.long_group_bytes);
        most_groups_ = limits.compute_units / 4;
    }

    /// Call it for each task that is about to join the open list, unless it is express.
    bool would_take(const Task& task, const Binding& binding, const TaskList& open) {
        return task.group != nullptr && first_guess_ != 0 && judge(task, binding, open);
    }

    /// An empty one for that task, which is the caller's to fill in and to `add`.
    static std::unique_ptr<Straggler> make(Task& task, const Binding& binding);
    void add(std::unique_ptr<Straggler> straggler) { unanswered_.push_back(std::move(straggler)); }
    /// Learns from its answer, and gives it up.
    std::unique_ptr<Straggler> remove(const Straggler& straggler);

    [[nodiscard]] std::size_t size() const { return unanswered_.size(); }
    [[nodiscard]] bool is_empty() const { return unanswered_.empty(); }

private:
    bool judge(const Task& task, const Binding& binding, const TaskList& open);

    /// The bytes for each work-group from which that kernel is taken to be long.
    [[nodiscard]] float long_bytes_of(const KernelTime& time) const {
        return time.long_group_bytes != 0 ? time.long_group_bytes : first_guess_;
    }

    float first_guess_ = 0;
    std::size_t most_groups_ = 0;
    const Group* last_group_ = nullptr;
    std::uint64_t several_until_ = 0; ///< The first list with no other group's tasks in it or in flight before it.
    std::vector<std::unique_ptr<Straggler>> unanswered_;
};

} // namespace ceria::detail
