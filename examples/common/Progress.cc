#include "Progress.h"

#include "Console.h"

#include <fmt/core.h>

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace example {

Progress::Progress(std::function<std::string()> describe) {
    if (isatty(STDERR_FILENO) == 0) return;
    thread_ = std::jthread([describe = std::move(describe)](const std::stop_token& stop) {
        using namespace std::chrono_literals;
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any alarm;
        for (auto pause = 500ms; !alarm.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
             pause = 100ms) {
            show_status(describe());
        }
        show_status({});
    });
}

Progress::Progress(std::string label, std::uint64_t total, std::function<std::uint64_t()> done)
    : Progress([label = std::move(label), total, done = std::move(done)] {
          const double share = total == 0 ? 1 : static_cast<double>(done()) / static_cast<double>(total);
          return fmt::format("{}: {:.0f}%", label, 100 * std::min(share, 1.0));
      }) {}

Progress::Progress(std::string label, std::uint64_t tasks, const ceria::TaskManager& manager)
    : Progress(std::move(label), tasks,
               [&manager, before = manager.stats().tasks] { return manager.stats().tasks - before; }) {}

} // namespace example
