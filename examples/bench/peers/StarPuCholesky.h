#pragma once

#include "cholesky/Steps.h"
#include "problems/Factoring.h"

#include <ceria/DeviceInfo.h>

#include <memory>
#include <string>

namespace bench {

/// The cholesky example's steps, priorities and BLAS calls as StarPU tasks. It and the problem outlive its contenders.
class StarPuCholesky {
public:
    /// Null where StarPU was not found when the program was built, or cannot use that device.
    static std::unique_ptr<StarPuCholesky> open(const ceria::DeviceInfo& info, unsigned cores,
                                                const cholesky::Tiling& tiling, Factoring& problem);

    StarPuCholesky() = default;
    StarPuCholesky(const StarPuCholesky&) = delete;
    StarPuCholesky& operator=(const StarPuCholesky&) = delete;
    virtual ~StarPuCholesky() = default;

    /// Leaves the CPU workers only the diagonal tiles to factor, as `GPU_ANY` does.
    virtual Contender on_device() = 0;
    virtual Contender on_any() = 0;
    /// How it is set up.
    [[nodiscard]] virtual std::string note() const = 0;
};

#ifndef BENCH_STARPU
inline std::unique_ptr<StarPuCholesky> StarPuCholesky::open(const ceria::DeviceInfo&, unsigned, const cholesky::Tiling&,
                                                            Factoring&) {
    return nullptr;
}
#endif

} // namespace bench
