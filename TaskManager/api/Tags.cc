#include "api/Tags.h"

#include "support/MemoryReserve.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <utility>

namespace ceria::detail {

void Tags::spawn(Task& task, const std::function<void()>& submit) {
    const std::lock_guard lock(mutex_);
    const Extras& extras = *task.extras;
    const std::size_t own_waits = task.waits().size();
    try {
        for (const Tag tag : extras.awaited_tags) {
            const auto entry = named_.find(tag);
            if (entry == named_.end()) {
                throw error_in<UsageError>(
                    task, fmt::format("it waits for tag {}, which was never set or has been released", tag.value));
            }
            task.add_wait(*entry->second);
        }
        submit();
    } catch (...) {
        for (; task.waits().size() > own_waits; task.awaited.pop_back()) tasks_.release(*task.awaited.back());
        throw;
    }
    const OnShortage shortage(OnShortage::persist);
    for (const Tag tag : extras.tags) {
        task.handles.fetch_add(1, std::memory_order_relaxed);
        if (Task* earlier = std::exchange(named_[tag], &task)) tasks_.release(*earlier);
    }
}

void Tags::release(Tag tag) {
    const std::lock_guard lock(mutex_);
    const auto entry = named_.extract(tag);
    if (!entry) throw UsageError(fmt::format("tag {} was never set or has been released", tag.value));
    tasks_.release(*entry.mapped());
}

void Tags::release_all() {
    const std::lock_guard lock(mutex_);
    for (const auto& [tag, task] : std::exchange(named_, {})) tasks_.release(*task);
}

} // namespace ceria::detail
