#pragma once

#include "gpu/Device.h"
#include "graph/Task.h"
#include "schedule/Binding.h"
#include "schedule/Dispatcher.h"
#include "schedule/Setback.h"

#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

namespace ceria::detail {

/// The answer to `Dispatcher::build`.
struct Build {
    std::uint16_t device = 0;
    std::uint32_t program_index = 0;
    std::optional<DeviceLimits> limits; ///< Unless the device could not be opened.
    /// Those of the back end that was opened first, which hold for its memory. Null stands for `limits`.
    const DeviceLimits* first_limits = nullptr;
    const Program* program = nullptr;
    std::exception_ptr error;
};

/// What has been built for one device, and the tasks that wait for the rest.
class Programs {
public:
    Programs(std::uint16_t device, Dispatcher& dispatcher) : device_(device), dispatcher_(dispatcher) {}

    /// Whether the kernel's program is ready. If not it is asked for, unless this throws its error.
    bool is_ready(const KernelEntry& kernel);
    /// The kernel's binder, or null where it is not ready. Throws as `is_ready` does, or if the program lacks it.
    Binder* binder_for(const KernelEntry& kernel);
    /// Keeps a task until the program that is not ready has been built.
    void await(const KernelEntry& kernel, Task& task) { states_[kernel.program].waiters.push_back(&task); }

    /// Forgets that the program's build has failed, if that `is_worth_a_retry`. Returns whether it did.
    bool retry(const KernelEntry& kernel, const Task& task, Setback::Need need);

    /// Returns the tasks that waited for this build. `budget` is for the binders.
    std::vector<Task*> built(const Build& build, std::uint64_t budget, std::uint64_t next_serial);

    [[nodiscard]] std::size_t waiting() const;
    std::vector<Task*> take_waiting();

private:
    struct State {
        bool is_requested = false;
        bool is_ready = false;
        DeviceLimits limits;
        const Program* program = nullptr;
        Setback setback;
        std::vector<Task*> waiters;
    };

    Binder* make_binder(const KernelEntry& kernel);

    std::uint16_t device_;
    Dispatcher& dispatcher_;
    std::uint64_t budget_ = 0;
    std::vector<State> states_;
    std::vector<std::unique_ptr<Binder>> binders_;
    std::deque<Kernel> natives_;
};

} // namespace ceria::detail
