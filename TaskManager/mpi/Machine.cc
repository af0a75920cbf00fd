#include <ceria/mpi/Cluster.h>

#include "mpi/Binding.h"
#include "mpi/Process.h"

#include <ceria/detail/DefaultBudget.h>

#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>

#include <glob.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::mpi {

namespace {

/// What a rank tells the others on its machine.
struct Resident {
    cpu_set_t cores;
    cpu_set_t unbound; ///< The cores that it would have without a binding that nobody asked for.
    std::size_t view;  ///< Equal for ranks that see the same devices.
};

struct Machine {
    std::vector<Resident> residents;
    std::size_t self = 0;
};

std::string_view variable(const char* name) {
    const char* const value = std::getenv(name);
    return value == nullptr ? "" : value;
}

bool is_set(const char* name) {
    return variable(name).find_first_not_of(" \t\r\n") != std::string_view::npos;
}

/// All the ranks call this, since only some may see the launcher.
bool has_default_binding(MPI_Comm comm) {
    auto cause = static_cast<int>(detail::cause_of_jobs_binding());
    MPI_Allreduce(MPI_IN_PLACE, &cause, 1, MPI_INT, MPI_MAX, comm);
    return cause == static_cast<int>(detail::BindingCause::launchers_default) && !detail::has_own_binding();
}

/// A scheduler gives a rank cards of its own through a variable, or by denying it the others' files.
std::size_t view_of_devices() {
    std::vector<std::string> signs;
    for (const char* name :
         {"CERIA_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"}) {
        signs.emplace_back(variable(name));
    }
    glob_t files{};
    glob("/dev/{nvidia[0-9]*,dri/renderD*}", GLOB_BRACE, nullptr, &files);
    for (const char* file : std::span(files.gl_pathv, files.gl_pathc)) {
        if (access(file, R_OK) == 0) signs.emplace_back(file);
    }
    globfree(&files);
    return boost::hash_value(signs);
}

Machine survey(MPI_Comm comm) {
    std::mutex unshared;
    const std::lock_guard lock(detail::mutex_for_calls(unshared));
    Resident own{{}, {}, view_of_devices()};
    sched_getaffinity(0, sizeof own.cores, &own.cores);
    if (has_default_binding(comm)) sched_getaffinity(getppid(), sizeof own.unbound, &own.unbound);
    CPU_OR(&own.unbound, &own.unbound, &own.cores);

    MPI_Comm local = MPI_COMM_NULL;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    int size = 0;
    int rank = 0;
    MPI_Comm_size(local, &size);
    MPI_Comm_rank(local, &rank);
    Machine machine{std::vector<Resident>(size), static_cast<std::size_t>(rank)};
    MPI_Allgather(&own, sizeof own, MPI_BYTE, machine.residents.data(), sizeof own, MPI_BYTE, local);
    MPI_Comm_free(&local);
    return machine;
}

int count_together(const Machine& machine, cpu_set_t Resident::*which) {
    cpu_set_t all{};
    for (const Resident& resident : machine.residents) CPU_OR(&all, &all, &(resident.*which));
    return CPU_COUNT(&all);
}

void lift_wasteful_binding(Machine& machine) {
    if (count_together(machine, &Resident::cores) == count_together(machine, &Resident::unbound)) return;
    for (Resident& resident : machine.residents) resident.cores = resident.unbound;
    sched_setaffinity(0, sizeof(cpu_set_t), &machine.residents[machine.self].cores);
}

/// Each core counts for the rank that has the fewest so far, among those that may use it.
unsigned share_of_cores(const Machine& machine) {
    const std::size_t ranks = machine.residents.size();
    std::vector<unsigned> shares(ranks);
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        unsigned* poorest = nullptr;
        for (std::size_t i = 0; i < ranks; ++i) {
            if (CPU_ISSET(core, &machine.residents[i].cores) && (poorest == nullptr || shares[i] < *poorest))
                poorest = &shares[i];
        }
        if (poorest != nullptr) ++*poorest;
    }
    unsigned share = shares[machine.self];
    // A default below the cores that it may use is the quota of a cgroup, which the ranks are taken to share.
    const unsigned allowed = Config{}.cpu_workers;
    if (allowed < static_cast<unsigned>(CPU_COUNT(&machine.residents[machine.self].cores)))
        share = std::min(share, static_cast<unsigned>((allowed + ranks - 1 - machine.self) / ranks));
    return std::max(share, 1U);
}

std::vector<DeviceInfo> devices_named(const std::string& choice) {
    return TaskManager({.cpu_workers = 1, .devices = choice, .cache_dir = {}, .trace = {}}).devices();
}

/// Deals the GPUs to the ranks in turn, or the other devices where there is none. Returns how many ranks have each of
/// this one's.
std::size_t deal_devices(std::size_t turn, std::size_t sharers, std::string& choice) {
    const auto is_gpu = [](const DeviceInfo& device) { return device.kind == DeviceInfo::Kind::gpu; };
    const std::vector<DeviceInfo> all = devices_named("all");
    const bool has_gpu = std::ranges::any_of(all, is_gpu);
    std::vector<std::size_t> dealt;
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (!has_gpu || is_gpu(all[i])) dealt.push_back(i);
    }
    if (dealt.empty()) return 1;

    const std::size_t first = turn % dealt.size();
    std::vector<std::size_t> own;
    for (std::size_t i = first; i < dealt.size(); i += sharers) own.push_back(dealt[i]);
    // A manager may take other devices beside the GPUs, for kernels that those cannot run. Every rank keeps them.
    if (has_gpu && !std::ranges::all_of(devices_named(""), is_gpu)) {
        for (std::size_t i = 0; i < all.size(); ++i) {
            if (!is_gpu(all[i])) own.push_back(i);
        }
    }
    choice = fmt::format("{}", fmt::join(own, ","));
    return (sharers - first + dealt.size() - 1) / dealt.size();
}

/// Ranks that have a device in common divide its memory.
void share_devices(const Machine& machine, Config& config) {
    const std::span<const Resident> residents = machine.residents;
    const std::size_t view = residents[machine.self].view;
    const std::size_t sharers = std::ranges::count(residents, view, &Resident::view);
    const std::size_t turn = std::ranges::count(residents.first(machine.self), view, &Resident::view);
    if (sharers == 1) return;

    const std::size_t users = config.devices.empty() ? deal_devices(turn, sharers, config.devices) : sharers;
    if (users == 1 || config.device_memory != 0) return;
    for (const DeviceInfo& device : devices_named(config.devices)) {
        const std::uint64_t share = ceria::detail::default_budget(device.memory, device.host_memory) / users;
        config.device_memory = config.device_memory == 0 ? share : std::min(config.device_memory, share);
    }
}

} // namespace

Config share_machine(MPI_Comm comm) {
    detail::require_mpi(comm);
    Machine machine = survey(comm);
    lift_wasteful_binding(machine);
    Config config;
    if (!is_set("CERIA_CPU_WORKERS")) config.cpu_workers = share_of_cores(machine);
    share_devices(machine, config);
    return config;
}

} // namespace ceria::mpi
