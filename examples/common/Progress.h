#pragma once

#include <ceria/TaskManager.h>

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

namespace example {

/// While it lives, shows a line of progress if standard error is a terminal and the work has taken half a second.
///
/// A thread of its own asks how far the work is. So the tasks need no posts, which would end a chain on a device.
class Progress {
public:
    /// Shows what `describe` returns. It is called on another thread.
    explicit Progress(std::function<std::string()> describe);
    /// Shows "label: 42%", where `done` counts up to `total`. It is called on another thread.
    Progress(std::string label, std::uint64_t total, std::function<std::uint64_t()> done);
    /// The same, for work that is the next `tasks` tasks to end.
    Progress(std::string label, std::uint64_t tasks, const ceria::TaskManager& manager);

private:
    std::jthread thread_;
};

} // namespace example
