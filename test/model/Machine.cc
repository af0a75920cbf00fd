#include "Machine.h"

#include "Commands.h"
#include "Languages.h"
#include "Native.h"
#include "api/ReplayHandle.h"
#include "api/Runtime.h"
#include "cuda/TwinBackend.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace ceria::model {

namespace {

bool is_one_shared_card(const Setup& setup) {
    return setup.driver == Driver::scripted && setup.devices == 1 && setup.devices_in_place == 0 &&
           setup.script_seed % 2 == 1;
}

} // namespace

detail::Task& task_of(const HTask& handle) {
    static_assert(std::is_standard_layout_v<HTask> && sizeof(HTask) == sizeof(void*));
    return **reinterpret_cast<detail::Task* const*>(&handle);
}

bool Machine::has_ended(const HTask& task) {
    const detail::Task& own = task_of(task);
    const auto is_over = [](const detail::Task* one) { return one->runtime->has_ended(*one); };
    return detail::is_replay_handle(own) ? std::ranges::all_of(own.waits(), is_over) : is_over(&own);
}

Machine::Machine(const Setup& setup) : devices_(setup.devices) {
    Config config;
    config.cpu_workers = setup.cpu_workers;
    config.device_memory = setup.device_memory;
    config.pipeline = setup.pipeline;
    config.fuse = setup.fuse;
    config.zero_copy = setup.devices_in_place != 0;
    config.check = setup.check;
    if (setup.driver == Driver::devices) {
        start_on_real_devices(config, setup);
        return;
    }
    config.devices.clear();
    config.cache_dir.clear();
    manager_ = std::make_unique<TaskManager>(config, scripted_backend(setup));
    register_commands(*manager_, is_one_shared_card(setup) ? "mixed" : "both");
    // Else the merged modules come while the program runs.
    if (setup.script_seed % 5 < 3) manager_->warm_up();
}

/// Under `mixed`, one device is a card whose commands take turns between its back ends. Several are that card, running
/// CUDA, and PoCL.
void Machine::start_on_real_devices(Config config, const Setup& setup) {
    const std::string_view languages = test::kernel_languages();
    const bool has_several = setup.devices > 1;
    if (has_several || languages == "cuda") config.devices = languages == "cuda" ? "cuda" : "all";
    if (has_several) setenv("POCL_DEVICES", "pthread pthread", 0);
    manager_ = has_several && languages == "cuda"
                   ? std::make_unique<TaskManager>(config, std::make_unique<test::TwinBackend>(config))
                   : std::make_unique<TaskManager>(config);
    devices_ = manager_->devices().size();
    if (devices_ == 0) throw std::runtime_error("there is no device");
    const bool in_both_languages = has_several && languages == "mixed";
    if (languages != "cuda") register_native_command(*manager_);
    if constexpr (HAS_CUDA) {
        if (languages == "cuda" || in_both_languages) register_cuda_native(*manager_);
    }
    register_commands(*manager_, in_both_languages ? "both" : languages);
    if (setup.script_seed % 2 == 0) manager_->warm_up();
}

Where Machine::existing(Where where) const {
    if (where.kind == Where::Kind::gpu && where != GPU_ANY) where.index %= static_cast<std::int32_t>(devices_);
    return where;
}

void Machine::stall_until(std::shared_ptr<test::Gate> gate) {
    const std::lock_guard lock(mutex_);
    stall_ = std::move(gate);
}

std::unique_ptr<detail::Backend> Machine::scripted_backend(const Setup& setup) {
    script_.kernels = scripted_kernels();
    script_.devices = setup.devices;
    script_.devices_in_place = setup.devices_in_place;
    script_.has_peers = setup.script_seed % 2 == 0;
    script_.backends = {is_one_shared_card(setup) ? "OpenCL+CUDA" : setup.script_seed % 3 == 0 ? "CUDA" : "OpenCL"};
    script_.limits.compute_units = setup.script_seed % 7 == 0 ? 0 : setup.script_seed % 7 == 1 ? 1 : 100;
    script_.limits.merges = setup.script_seed % 7 > 0 && setup.script_seed % 7 < 6;
    script_.limits.repeats = setup.script_seed % 11 > 2;
    // Pacing goes by the clock, so it is kept from the driver whose runs repeat exactly.
    script_.limits.groups_at_once = setup.driver == Driver::scripted && setup.script_seed % 4 == 1 ? 1 : 0;
    script_.limits.long_group_bytes = setup.driver == Driver::scripted && setup.script_seed % 5 < 3 ? 1 : 0;
    script_.is_prompt = setup.is_prompt;
    script_.seed = setup.script_seed;
    script_.on_call = [this](const std::string& line) { on_device_call(line); };
    return script_.backend();
}

void Machine::on_device_call(const std::string& line) {
    if (!line.starts_with("wait for")) return;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<test::Gate> gate = stall_;
    lock.unlock();
    if (gate) gate->pass();
}

} // namespace ceria::model
