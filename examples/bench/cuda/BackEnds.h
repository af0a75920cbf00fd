#pragma once

#include "peers/CeriaOnDevice.h"

#include <list>

namespace bench {

/// Ceria through CUDA and, if the card has it, through OpenCL. A manager that has used both back ends works otherwise
/// than one that uses only OpenCL, so each has its own.
template <class Ceria, class... Arguments>
std::list<Ceria> each_back_end(const Arguments&... arguments) {
    std::list<Ceria> all;
    if (all.emplace_back(Api::cuda, arguments...).device().has_backend("OpenCL"))
        all.emplace_back(Api::opencl, arguments...);
    return all;
}

} // namespace bench
