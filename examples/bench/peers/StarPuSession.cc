#include "peers/StarPuSession.h"

#include <algorithm>
#include <cstdlib>

namespace bench::starpu_peer {

Session::Session(unsigned cpu_workers, unsigned devices, const char* policy) {
    setenv("STARPU_SILENT", "1", 0);
    setenv("STARPU_WORKERS_GETBIND", "1", 1); // Else it binds workers to cores that the others may not use.
    starpu_conf conf{};
    require(starpu_conf_init(&conf), "starpu_conf_init");
    conf.precedence_over_environment_variables = 1;
    conf.ncpus = static_cast<int>(std::min<unsigned>(cpu_workers, STARPU_MAXCPUS));
    conf.nopencl = static_cast<int>(devices);
    conf.ncuda = 0;
    if (policy != nullptr) conf.sched_policy_name = policy;
    require(starpu_init(&conf), "starpu_init");
    device_worker_ = starpu_worker_get_by_type(STARPU_OPENCL_WORKER, 0);
    starpu_pause();
}

Session::~Session() {
    starpu_resume();
    starpu_shutdown();
}

std::unique_ptr<Session> Session::with_device(unsigned cpu_workers, const ceria::DeviceInfo& info, const char* policy) {
    if (info.kind == ceria::DeviceInfo::Kind::cpu) setenv("STARPU_OPENCL_ONLY_ON_CPUS", "1", 1);
    try {
        auto session = std::make_unique<Session>(cpu_workers, 1, policy);
        if (session->device_worker() >= 0 && session->device()() == find_device(info)()) return session;
    } catch (const std::system_error& error) {
        if (error.code() != std::errc::no_such_device) throw;
    }
    return nullptr;
}

cl::Device Session::device() const {
    cl_device_id device = nullptr;
    starpu_opencl_get_device(starpu_worker_get_devid(device_worker_), &device);
    return cl::Device(device, true);
}

cl::Context Session::context() const {
    cl_context context = nullptr;
    starpu_opencl_get_context(starpu_worker_get_devid(device_worker_), &context);
    return cl::Context(context, true);
}

cl_command_queue Session::queue() const {
    cl_command_queue queue = nullptr;
    starpu_opencl_get_queue(starpu_worker_get_devid(device_worker_), &queue);
    return queue;
}

} // namespace bench::starpu_peer
