#pragma once

#include "graph/Task.h"
#include "memory/Budget.h"
#include "memory/Directory.h"
#include "schedule/Binding.h"

#include <cstdint>
#include <vector>

namespace ceria::detail {

/// Which of a task's ranges its kernel gets as a stand-in: memory of the task's own, which the kernel `pack` fills
/// before the launch and empties after it. The bytes themselves stay where they lie as on the host.
class StandIns {
public:
    /// `budget` is null for a device that works in place.
    void choose(const Task& task, const Binding& binding, const Directory& directory, std::uint16_t device,
                const Budget* budget);
    void clear() { carriers_.clear(); }

    [[nodiscard]] bool is_empty() const { return carriers_.empty(); }
    /// Whether the task cannot run without some of them.
    [[nodiscard]] bool are_vital() const { return are_vital_; }
    /// Their arguments, in order.
    [[nodiscard]] const std::vector<std::uint32_t>& carriers() const { return carriers_; }
    [[nodiscard]] bool has(std::uint32_t carrier) const {
        return !carriers_.empty() && std::ranges::find(carriers_, carrier) != carriers_.end();
    }

    /// Whether each of the task's ranges that may have one does.
    [[nodiscard]] bool has_all_of(const Task& task) const {
        const auto may_have_one = [](const Access& access) { return access.may_have_stand_in(); };
        return std::ranges::count_if(task.arguments(), may_have_one) == std::ssize(carriers_);
    }

    Kernel* packer = nullptr;

private:
    std::vector<std::uint32_t> carriers_;
    bool are_vital_ = false;
};

} // namespace ceria::detail
