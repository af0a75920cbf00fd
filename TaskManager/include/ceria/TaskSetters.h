#pragma once

#include <ceria/Extent.h>
#include <ceria/Where.h>

#include <chrono>
#include <string_view>
#include <utility>

/// @cond
#define CERIA_UNSPAWNED [[nodiscard("the task does nothing until spawn() is called")]]
/// @endcond

namespace ceria {

namespace detail {

// Each setting has a type of its own. The others are `Where`, and `std::string_view` for the name.
struct WorkItems {
    Extent global;
    Extent local;
    Extent offset;
};
struct Priority {
    int value;
};
using TimeLimit = std::chrono::duration<double>;

} // namespace detail

/// The setters that `HTask` and `mpi::Task` share. `Self` is one of those two, and each setter returns it.
template <class Self>
class TaskSetters {
public:
    /// Sets the work items. Each local size divides its global size; with none, Ceria chooses. A global size of zero
    /// runs nothing. A range that no device could run is an `ArgumentError`.
    ///
    /// The global ids start from `offset`, and with one they stay below 2^31. CUDA kernels take none.
    Self& NDrange(const Extent& global, const Extent& local = {}, const Extent& offset = {}) & {
        return set(detail::WorkItems{global, local, offset});
    }
    /// Runs one work item.
    Self& no_NDrange() & { return NDrange({1}); }

    /// Limits the workers that may run the task. The default is `ANY`.
    Self& set_cpu(Where where) & { return set(where); }

    /// Among the tasks that are ready for a worker, a higher priority goes first. The default is 0. It changes no
    /// result.
    Self& set_priority(int priority) & { return set(detail::Priority{priority}); }

    /// Limits how long the task may run, from its start. Past that its error is `Timeout`.
    ///
    /// A kernel then runs alone, and if it is late its device is retired until it ends. A CPU function is only asked to
    /// stop, through `SchedTask::stop_token`. A duration that is not above zero is a `UsageError`.
    Self& set_timeout(std::chrono::duration<double> limit) & { return set(limit); }

    /// Names the task in errors and traces. By default it has its kernel's name or its command's number.
    Self& set_name(std::string_view name) & { return set(name); }

    /// @cond
    // The setters again, for a task that has no name: nothing could spawn it afterwards.
    CERIA_UNSPAWNED Self&& NDrange(const Extent& global, const Extent& local = {}, const Extent& offset = {}) && {
        return std::move(NDrange(global, local, offset));
    }
    CERIA_UNSPAWNED Self&& no_NDrange() && { return std::move(no_NDrange()); }
    CERIA_UNSPAWNED Self&& set_cpu(Where where) && { return std::move(set_cpu(where)); }
    CERIA_UNSPAWNED Self&& set_priority(int priority) && { return std::move(set_priority(priority)); }
    CERIA_UNSPAWNED Self&& set_timeout(std::chrono::duration<double> limit) && { return std::move(set_timeout(limit)); }
    CERIA_UNSPAWNED Self&& set_name(std::string_view name) && { return std::move(set_name(name)); }

    // Every setter ends here. A Cluster also calls it, to pass what its task was given on to an HTask.
    template <class Setting>
    Self& set(const Setting& setting) & {
        auto& self = static_cast<Self&>(*this);
        self.apply(setting);
        return self;
    }
    /// @endcond
};

} // namespace ceria
