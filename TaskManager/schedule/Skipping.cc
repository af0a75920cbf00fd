#include "schedule/Skipping.h"

#include "graph/Cancellation.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <utility>

namespace ceria::detail {

const Failure* loss_among_outputs(const Task& task) {
    const Failure* loss = nullptr;
    for (const Access& access : task.accesses) {
        if (!access.writes) continue;
        for_each_segment(access, [&](const Segment& segment) {
            if (segment.mark && segment.mark->is_loss) loss = segment.mark.get();
        });
    }
    return loss;
}

void report_loss(Task& task) {
    const Failure* const loss = loss_among_outputs(task);
    if (loss == nullptr) return;
    const std::string cause =
        fmt::format("{} lost what earlier tasks wrote to its output: {}", loss->task, loss->error.message());
    task.error = std::make_exception_ptr(error_in<DeviceError>(task, cause));
    task.failure = nullptr;
}

void look_for_marks(Task& task) {
    if (task.error && !task.failure) return;
    if (std::shared_ptr<Failure> cause = Marks::cause_to_skip(task); cause && cause != task.failure) {
        task.error = skipped_error(task, *cause);
        task.failure = std::move(cause);
    }
}

} // namespace ceria::detail
