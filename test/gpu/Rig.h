#pragma once

#include "Gate.h"
#include "ScriptedDevice.h"

#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ceria::test {

using Words = std::vector<std::uint32_t>;
using Lines = std::vector<std::string>;

enum Command { First, Second, Slow };

inline void increment(const ScriptedCall& call) {
    for (std::size_t i = 0; i < call.items; ++i) ++call.words(0)[i];
}

/// A manager on one scripted device, whose kernels add one to each word.
struct Rig {
    Rig() { script.kernels = {{"first", "p", increment}, {"second", "p", increment}}; }

    TaskManager& start(const Config& config = plain_config()) {
        manager.emplace(config, script.backend());
        manager->gpu_register_source(First, "plain", "first");
        manager->gpu_register_source(Second, "plain", "second");
        manager->gpu_register_source(Slow, "slow", "first");
        return *manager;
    }

    HTask task(Command command, std::span<std::uint32_t> words) {
        return manager->create_task(command, inout(words)).NDrange({words.size()});
    }

    /// Stops the calling thread at the first call whose line starts so, until `release` opens.
    void stop_at(const std::string& start) {
        script.on_call = [this, start](const std::string& line) {
            if (!line.starts_with(start) || has_stopped.exchange(true)) return;
            stopped.open();
            release.pass();
        };
    }

    /// Has Core read all that has been spawned.
    void settle() { static_cast<void>(manager->stats()); }

    Script script;
    Gate stopped;
    Gate release;
    std::atomic<bool> has_stopped = false;
    std::optional<TaskManager> manager;
};

} // namespace ceria::test
