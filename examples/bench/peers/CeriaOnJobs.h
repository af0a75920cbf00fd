#pragma once

#include "Harness.h"
#include "peers/CeriaOnDevice.h"
#include "problems/Jobs.h"

#include <ceria/ceria.h>

#include <functional>
#include <map>
#include <set>
#include <string>

namespace bench {

/// A manager that runs job graphs on its first device through one back end, with each graph's array in a Buffer.
class CeriaOnJobs {
public:
    /// Builds the kernels, which must include all that its graphs will use. Throws if there is no device.
    CeriaOnJobs(Api api, const std::set<JobKernel>& kernels);

    [[nodiscard]] Api api() const { return api_; }
    [[nodiscard]] ceria::TaskManager& manager() { return manager_; }
    [[nodiscard]] const ceria::DeviceInfo& device() const { return device_; }
    /// "Ceria, CUDA" or "Ceria, OpenCL".
    [[nodiscard]] std::string name() const;

    /// One task for each job, and one wait at the end. The contender's name is `name()`, followed by `suffix`.
    Contender spawned(Jobs& problem, const char* suffix = "");
    /// The same tasks, recorded and replayed a few times beforehand.
    Contender replayed(Jobs& problem);

    /// The launches a task in the latest run of one of its contenders.
    [[nodiscard]] double launches(const Contender& contender) const { return launches_.at(contender.name); }

private:
    using Words = ceria::Buffer<std::uint32_t>;

    Words adopt_start(Jobs& problem);
    void spawn(const JobGraph& graph, const Words& array);
    /// A contender that times `start` and a wait, with `array` restored before and read afterwards.
    Contender timed(const char* suffix, Jobs& problem, const Words& array, const std::function<void()>& start);

    Api api_;
    ceria::TaskManager manager_;
    ceria::DeviceInfo device_;
    std::uint64_t launches_before_ = 0;
    std::map<std::string, double> launches_;
};

} // namespace bench
