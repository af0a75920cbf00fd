#pragma once

#include "gpu/Device.h"

#include <ceria/ceria.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::test {

/// One task's arguments, as a scripted kernel gets them.
struct ScriptedCall {
    std::vector<std::byte*> arguments;
    std::size_t items = 0;

    [[nodiscard]] std::uint32_t* words(std::size_t index) const {
        return reinterpret_cast<std::uint32_t*>(arguments[index]);
    }
    [[nodiscard]] std::uint32_t value(std::size_t index) const {
        std::uint32_t number = 0;
        std::memcpy(&number, arguments[index], sizeof number);
        return number;
    }
    [[nodiscard]] std::uint64_t wide(std::size_t index) const {
        std::uint64_t number = 0;
        std::memcpy(&number, arguments[index], sizeof number);
        return number;
    }
};

struct ScriptedKernel {
    std::string name;
    std::string parameters; ///< A letter each: `p` for a `global uint*`, `v` for a `uint`, `w` for a `ulong`.
    std::function<void(const ScriptedCall&)> run;
};

/// What scripted devices can do, and what they were asked. Set it up before the manager is made.
///
/// A scripted device runs each command late, or at a random earlier moment that its queue and holds allow, in memory
/// that starts as garbage. So a missing edge or copy gives wrong bytes.
struct Script {
    std::size_t devices = 1;
    DeviceInfo::Kind kind = DeviceInfo::Kind::gpu;
    detail::DeviceLimits limits{.memory = 1U << 30U,
                                .max_allocation = 1U << 28U,
                                .max_constant = 65536,
                                .local_memory = 32768,
                                .max_group_size = 1024,
                                .max_local = {1024, 1024, 64},
                                .buffer_alignment = 512,
                                .works_in_place = false,
                                .waits_asleep = true};
    std::size_t devices_in_place = 0;       ///< The first so many work in place, whatever the limits say.
    std::uint64_t free_memory = UINT64_MAX; ///< What each really has for arenas.
    std::vector<std::string>
        backends; ///< Of the first so many. The others have OpenCL. One with both is a shared card.
    bool has_peers = false;
    bool pins_in_place = false;
    std::vector<ScriptedKernel> kernels;
    /// The largest work-groups that each form really runs. The signatures report 256.
    std::size_t largest_original_group = 1024;
    std::size_t largest_rewritten_group = 1024;
    std::string hung_kernel; ///< It does not end until `is_hang_over`, so launch it only with a timeout.
    std::atomic<bool> is_hang_over = false;
    std::string unmergeable_kernel; ///< No merged module that has it builds.
    bool drops_waits = false;       ///< Each merged launch leaves one out, which a test must then notice.
    /// If the limits say that it `repeats`. With 0 each batch has a few rounds, and some are refused.
    std::atomic<unsigned> rounds_a_batch = 0;
    unsigned seed = 1;
    std::atomic<bool> is_prompt =
        false;                         ///< Downloads run as early as they may, and a ticket has ended when anyone asks.
    std::atomic<int> live_objects = 0; ///< Arenas, pinned blocks and tickets.
    /// Called with each line before it is logged, on the thread that made the call. It may block, or throw.
    std::function<void(const std::string&)> on_call;

    /// A manager's back end. The script must outlive the manager.
    std::unique_ptr<detail::Backend> backend();

    /// The lines that start with one of the words: `build SOURCE`, `upload BYTES`, `download BYTES`, `copy BYTES`,
    /// `fill BYTES`, `launch KERNEL xTASKS`, `merge KERNELS`, `launch merged xGROUPS`, `wait for KERNEL`, `arena
    /// BYTES`, `pin BYTES`, `register BYTES`, `peer BYTES`, `open BACKEND`, `call`, `repeat`. A rectangular copy has
    /// `ROWSxWIDTH`.
    [[nodiscard]] std::vector<std::string> log(std::initializer_list<std::string_view> words) const;
    void note(const std::string& line);

private:
    mutable std::mutex mutex_;
    std::vector<std::string> log_;
};

/// Settings that do not depend on the environment.
inline Config plain_config(unsigned cpu_workers = 2) {
    return {.cpu_workers = cpu_workers,
            .devices = "",
            .device_memory = 0,
            .cache_dir = {},
            .pipeline = true,
            .fuse = true,
            .zero_copy = true,
            .check = false};
}

} // namespace ceria::test
