#include "Session.h"

#include "Console.h"

#include <fmt/format.h>

#include <cstdio>

namespace example {
namespace {

using Kind = ceria::Where::Kind;

void print_counters(std::string_view name, const ceria::Counters& counters) {
    const std::string line = fmt::format(
        "{}: tasks={} lists={} launches={} bytes_uploaded={} bytes_downloaded={} programs_built={} "
        "cache_hits={} evictions={} copies={} bytes_copied={}\n",
        name, counters.tasks, counters.lists, counters.launches, counters.bytes_uploaded, counters.bytes_downloaded,
        counters.programs_built, counters.cache_hits, counters.evictions, counters.copies, counters.bytes_copied);
    std::fputs(line.c_str(), stderr);
}

} // namespace

std::string name_of(ceria::Where where) {
    const char* kind = where.kind == Kind::cpu ? "cpu" : where.kind == Kind::gpu ? "gpu" : "io";
    return where.index == ceria::Where::any_index ? kind : fmt::format("{}({})", kind, where.index);
}

Session::Session(ceria::Where where, bool verify, int status_without_device) : where_(where), verify_(verify) {
    if (where == ceria::GPU_ANY && manager_.devices().empty()) {
        throw Exit(status_without_device, "no OpenCL device or CUDA card: install a driver, or use --on cpu");
    }
}

std::vector<ceria::Where> Session::each_kind() const {
    std::vector<ceria::Where> kinds;
    if (where_ != ceria::GPU_ANY) kinds.push_back(ceria::CPU_ANY);
    const std::size_t devices = where_ == ceria::CPU_ANY ? 0 : manager_.devices().size();
    for (std::size_t i = 0; i < devices; ++i) kinds.push_back(ceria::gpu(static_cast<std::int32_t>(i)));
    return kinds;
}

std::string Session::device_name(ceria::Where device) const {
    const ceria::DeviceInfo info = manager_.devices().at(device.index);
    const bool is_cuda = info.has_backend("CUDA") && (has_cuda_versions_ || !info.has_backend("OpenCL"));
    return fmt::format("{} through {}", info.name, is_cuda ? "CUDA" : "OpenCL");
}

void Session::warm_up() {
    if (where_ != ceria::CPU_ANY) manager_.warm_up();
}

void Session::report(std::string_view what, double seconds) const {
    say(fmt::format("{} in {:.{}f} s on {}", what, seconds, seconds < 0.1 ? 5 : 3, workers_used()));
}

std::string Session::workers_used() const {
    std::vector<std::string> names;
    unsigned cpu_workers = 0;
    bool cpu_used = false;
    for (const ceria::WorkerStats& worker : manager_.stats().workers) {
        if (worker.where.kind == Kind::cpu) {
            ++cpu_workers;
            cpu_used = cpu_used || worker.tasks > 0;
        } else if (worker.where.kind == Kind::gpu && worker.tasks > 0) {
            names.push_back(device_name(worker.where));
        }
    }
    if (where_ == ceria::GPU_ANY) {
        if (names.empty()) names.push_back(device_name(ceria::gpu(0)));
    } else if (cpu_used || names.empty()) {
        names.push_back(fmt::format("{} CPU worker{}", cpu_workers, cpu_workers == 1 ? "" : "s"));
    }
    return fmt::format("{}", fmt::join(names, " and "));
}

void Session::print_stats() const {
    const ceria::Stats stats = manager_.stats();
    print_counters("all", stats);
    for (const ceria::WorkerStats& worker : stats.workers) print_counters(name_of(worker.where), worker);
}

} // namespace example
