#include "Machine.h"

#include "Commands.h"
#include "Native.h"

#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace ceria::model {

Machine::Machine(const Setup& setup) : devices_(setup.devices) {
    Config config;
    config.cpu_workers = setup.cpu_workers;
    config.device_memory = setup.device_memory;
    config.pipeline = setup.pipeline;
    config.fuse = setup.fuse;
    config.zero_copy = setup.devices_in_place != 0;
    config.check = setup.check;
    if (setup.driver != Driver::opencl) {
        config.devices.clear();
        config.cache_dir.clear();
        manager_ = std::make_unique<TaskManager>(config, scripted_backend(setup));
    } else {
        if (setup.devices > 1) {
            config.devices = "all";
            setenv("POCL_DEVICES", "pthread pthread", 0);
        }
        manager_ = std::make_unique<TaskManager>(config);
        devices_ = manager_->devices().size();
        if (devices_ == 0) throw std::runtime_error("there is no OpenCL device");
        register_native_command(*manager_);
    }
    register_commands(*manager_);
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
