#pragma once

#include "Harness.h"
#include "problems/Arrays.h"

#include <ceria/DeviceInfo.h>

#include <memory>

namespace bench {

inline constexpr const char* no_starpu = "StarPU is left out: it is not installed, or cannot use this device";

/// StarPU with one OpenCL worker. It and the problem outlive the contenders that it makes.
class StarPuOnDevice {
public:
    /// Null where StarPU was not found when the program was built, or cannot use that device.
    static std::unique_ptr<StarPuOnDevice> open(const ceria::DeviceInfo& info);

    StarPuOnDevice() = default;
    StarPuOnDevice(const StarPuOnDevice&) = delete;
    StarPuOnDevice& operator=(const StarPuOnDevice&) = delete;
    virtual ~StarPuOnDevice() = default;

    virtual Contender pieces(Transform& problem) = 0;
    virtual Contender chain(Chain& problem) = 0;
};

#ifndef BENCH_STARPU
inline std::unique_ptr<StarPuOnDevice> StarPuOnDevice::open(const ceria::DeviceInfo&) {
    return nullptr;
}
#endif

} // namespace bench
