#pragma once

#include "api/TaskPool.h"
#include "graph/Task.h"

#include <ceria/Tag.h>

#include <functional>
#include <map>
#include <mutex>

namespace ceria::detail {

/// The task that each tag names, with one count. Thread-safe.
class Tags {
public:
    explicit Tags(TaskPool& tasks) : tasks_(tasks) {}

    /// Turns the tags that a task waits for into tasks, calls `submit`, and has the task's own tags name it, all as one
    /// step. Throws `UsageError` for a tag that names none. After any throw nothing has changed.
    void spawn(Task& task, const std::function<void()>& submit);

    /// Throws `UsageError` if it names no task.
    void release(Tag tag);
    void release_all();

private:
    TaskPool& tasks_;
    std::mutex mutex_;
    std::map<Tag, Task*> named_;
};

} // namespace ceria::detail
