#pragma once

#include "Harness.h"

#include <ceria/ceria.h>

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <string>
#include <vector>

namespace bench {

inline constexpr const char* on_any = "Ceria, ANY";
inline constexpr const char* on_device = "Ceria, GPU";
inline constexpr const char* on_all_cores = "Ceria, all cores";
inline constexpr const char* on_one_core = "Ceria, one core";
inline constexpr const char* by_hand_name = "OpenCL loop by hand";

/// A manager, and the workers that a contender gives its tasks to.
struct Way {
    Way(const char* name, ceria::Where where, const ceria::Config& config)
        : name(name), where(where), config(config), manager(config) {}

    /// Pinned memory if a device may run the tasks.
    [[nodiscard]] std::pmr::memory_resource* memory() {
        return where == ceria::CPU_ANY ? std::pmr::new_delete_resource() : manager.pinned_memory();
    }

    /// Builds the registered kernels if a device may run the tasks.
    void warm_up() {
        if (where != ceria::CPU_ANY) manager.warm_up();
    }

    const char* name;
    ceria::Where where;
    ceria::Config config;
    ceria::TaskManager manager;
};

/// The ways to run one job: on `ANY`, on the devices, on all cores and on one, in that order.
///
/// No manager has a cache folder, so `ANY` knows only the costs that it has measured in this row.
class Ways {
public:
    enum class Set : std::uint8_t { all, without_one_core, with_a_device };

    /// Throws if there is no device.
    explicit Ways(Set set = Set::all);

    [[nodiscard]] auto begin() { return ways_.begin(); }
    [[nodiscard]] auto end() { return ways_.end(); }
    [[nodiscard]] const ceria::DeviceInfo& device() const { return device_; }
    [[nodiscard]] bool on_gpu() const { return device_.kind == ceria::DeviceInfo::Kind::gpu; }

    /// Races contenders, of which the first runs on `ANY`, notes where its tasks ran, and holds it to the better
    /// of the devices and the cores. Before each timed run a GPU is kept busy for a moment, since its clocks fall while
    /// a contender on the cores leaves it idle.
    Row race(const Settings& settings, std::string title, std::vector<Contender> contenders);

private:
    std::deque<Way> ways_;
    ceria::DeviceInfo device_;
};

} // namespace bench
