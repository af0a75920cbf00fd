#pragma once

#include "Harness.h"
#include "problems/Arrays.h"
#include "problems/Slices.h"

#include <ceria/ceria.h>

#include <string>

namespace bench {

/// The commands of bench.cl, numbered apart from that of the word count.
enum class Kernel : std::uint8_t { nothing = 100, advance, transform, churn, blend3, blend5, blend_box };

/// Whose kernels run: those of bench.cl, or those of bench.cu.
enum class Api : std::uint8_t { opencl, cuda };

/// Throws if the manager has no device.
ceria::DeviceInfo first_device(const ceria::TaskManager& manager);

/// A manager that has the kernels of one back end, and runs them on its first device.
class CeriaOnDevice {
public:
    /// Throws if there is no device.
    explicit CeriaOnDevice(std::string name = "Ceria", const ceria::Config& config = {}, Api api = Api::opencl);

    [[nodiscard]] ceria::TaskManager& manager() { return manager_; }
    [[nodiscard]] const ceria::DeviceInfo& device() const { return device_; }
    [[nodiscard]] bool on_gpu() const { return device_.kind == ceria::DeviceInfo::Kind::gpu; }

    /// One task for each piece, of `transform` or `churn`.
    Contender pieces(Transform& problem, Kernel kernel = Kernel::transform);
    /// One task for each step, and one wait at the end.
    Contender chain(Chain& problem);
    /// The same tasks, recorded and replayed a few times beforehand.
    Contender replayed_chain(Chain& problem);
    /// The problem's tasks, on slices of one Buffer. Its name is the manager's, followed by `suffix`.
    Contender slices(Slices& problem, const char* suffix = "");
    /// Spawns one step of a chain.
    ceria::HTask advance(Chain& problem, std::uint32_t step);

private:
    void spawn_chain(Chain& problem);

    std::string name_;
    ceria::TaskManager manager_;
    ceria::DeviceInfo device_;
};

} // namespace bench
