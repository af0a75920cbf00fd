#pragma once

#include "api/Runtime.h"

#include <ceria/Argument.h>
#include <ceria/Where.h>

#include <functional>
#include <memory>
#include <span>
#include <string_view>

namespace ceria::detail {

/// A task of Ceria's own, with one count.
class OwnTask {
public:
    OwnTask(Runtime& runtime, InternalWork work, Job job, std::span<const Argument> arguments = {});

    Task* operator->() const { return task_.get(); }
    void spawn() { task_->runtime->spawn(*task_); }
    /// Returns its error, or null.
    [[nodiscard]] std::exception_ptr wait() const;

private:
    CountedTask task_;
};

/// The work of `TaskManager::on_each_worker`. `backend` is empty unless `visit` needs a queue.
void visit_workers(Runtime& runtime, Where where, std::string_view backend,
                   const std::function<void(Where, const void*)>& visit);

/// An entry by which a task of Ceria's own is for a back end's devices, or for any if `backend` is empty.
const KernelEntry& visitor_for(Runtime& runtime, std::string_view backend);
/// An unspawned task that calls `visit` on a device's thread. `visit` must outlive it.
OwnTask device_visit(Runtime& runtime, Where device, std::string_view backend,
                     const std::function<void(Where, const void*)>& visit);

/// Throws `NoWorker` if `where` is a device that is not there.
void check_device(Runtime& runtime, Where where);

} // namespace ceria::detail
