#include "peers/CeriaOnDevice.h"

#include "Process.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace bench {

ceria::DeviceInfo first_device(const ceria::TaskManager& manager) {
    const std::vector<ceria::DeviceInfo> devices = manager.devices();
    if (devices.empty()) throw std::runtime_error("this workload needs an OpenCL device, and there is none");
    return devices.front();
}

CeriaOnDevice::CeriaOnDevice(std::string name, const ceria::Config& config, Api api)
    : name_(std::move(name)), manager_(config), device_(first_device(manager_)) {
    const std::filesystem::path file = own_executable().replace_filename(api == Api::cuda ? "bench.cu" : "bench.cl");
    manager_.gpu_register_task(Kernel::advance, file, "advance");
    manager_.gpu_register_task(Kernel::transform, file, "transform");
    manager_.gpu_register_task(Kernel::blend3, file, "blend3");
    manager_.gpu_register_task(Kernel::blend5, file, "blend5");
    if (api == Api::cuda) return;
    manager_.gpu_register_task(Kernel::nothing, file, "nothing");
    manager_.gpu_register_task(Kernel::churn, file, "churn");
    manager_.gpu_register_task(Kernel::blend_box, file, "blend_box");
}

Contender CeriaOnDevice::pieces(Transform& problem, Kernel kernel) {
    const auto run = [this, &problem, kernel] {
        const std::size_t items = problem.piece_items();
        for (std::size_t piece = 0; piece < problem.pieces(); ++piece) {
            const auto input = ceria::in(problem.input(piece));
            const auto output = ceria::overwrite(problem.output(piece));
            ceria::HTask task = kernel == Kernel::churn ? manager_.create_task(kernel, input, output, problem.rounds)
                                                        : manager_.create_task(kernel, input, output);
            task.NDrange({items}, {std::min(items, local_items)}).set_cpu(ceria::gpu(0)).spawn();
        }
        manager_.wait_all();
    };
    return {name_, &problem, static_cast<double>(problem.pieces()), run};
}

Contender CeriaOnDevice::chain(Chain& problem) {
    const auto run = [this, &problem] {
        spawn_chain(problem);
        manager_.wait_all();
    };
    return {name_, &problem, static_cast<double>(problem.steps()), run};
}

Contender CeriaOnDevice::replayed_chain(Chain& problem) {
    const auto run = [this, recording = manager_.record([&] { spawn_chain(problem); })] {
        recording.spawn();
        manager_.wait_all();
    };
    // A lent array goes round a few places on the device, and the second replay at each makes a graph.
    for (int replay = 0; replay < 16; ++replay) run();
    return {name_ + ", replayed", &problem, static_cast<double>(problem.steps()), run};
}

Contender CeriaOnDevice::slices(Slices& problem, const char* suffix) {
    const auto array = manager_.adopt(std::vector(problem.expected().begin(), problem.expected().end()));
    const auto run = [this, &problem, array] {
        for (const Slices::Task& task : problem.tasks()) {
            ceria::HTask made = manager_.create_task(task.is_box      ? Kernel::blend_box
                                                     : task.is_blend5 ? Kernel::blend5
                                                                      : Kernel::blend3,
                                                     task.words, ceria::inout(array.slice(task.output, task.words)),
                                                     ceria::in(array.slice(Slices::left, task.words)),
                                                     ceria::in(array.slice(Slices::right, task.words)));
            if (task.is_box) {
                made.NDrange({Slices::box_side, Slices::box_side, task.words / Slices::box_face});
            } else if (problem.states_groups()) {
                made.NDrange({task.words}, {task.words});
            } else {
                made.NDrange({task.words});
            }
            made.set_cpu(ceria::gpu(0)).spawn();
        }
        manager_.wait_all();
    };
    Contender contender{name_ + suffix, &problem, static_cast<double>(problem.tasks().size()), run};
    // Reading leaves the device's copy valid, so only the run that warms up uploads anything.
    contender.after = [&problem, array] {
        const auto view = array.read();
        std::copy(view.begin(), view.end(), problem.result().begin());
    };
    return contender;
}

void CeriaOnDevice::spawn_chain(Chain& problem) {
    for (std::uint32_t step = 0; step < problem.steps(); ++step) advance(problem, step);
}

ceria::HTask CeriaOnDevice::advance(Chain& problem, std::uint32_t step) {
    ceria::HTask task = manager_.create_task(Kernel::advance, ceria::inout(problem.data()), step);
    task.NDrange({local_items}, {local_items}).set_cpu(ceria::gpu(0)).spawn();
    return task;
}

} // namespace bench
