#include "support/Cores.h"

#include <dlfcn.h>

#include <thread>
#include <vector>

namespace ceria::detail {

namespace {

/// Null if the program has no OpenMP.
template <class Function>
Function* openmp_call(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

/// The sets of cores to which OpenMP binds threads. There are none if it binds no thread.
std::vector<cpu_set_t> openmp_places() {
    const auto binding = openmp_call<int()>("omp_get_proc_bind");
    const auto count_places = openmp_call<int()>("omp_get_num_places");
    const auto count_cores = openmp_call<int(int)>("omp_get_place_num_procs");
    const auto list_cores = openmp_call<void(int, int*)>("omp_get_place_proc_ids");
    if (count_places == nullptr || binding() == 0) return {};

    std::vector<cpu_set_t> places;
    for (int place = 0; place < count_places(); ++place) {
        std::vector<int> cores(count_cores(place));
        list_cores(place, cores.data());
        cpu_set_t& set = places.emplace_back();
        for (const int core : cores) CPU_SET(core, &set);
    }
    return places;
}

} // namespace

Cores usable_cores() {
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) != 0) return std::nullopt;
    if (static_cast<unsigned>(CPU_COUNT(&own)) >= std::thread::hardware_concurrency()) return own;

    cpu_set_t all{};
    bool is_bound = false;
    for (const cpu_set_t& place : openmp_places()) {
        CPU_OR(&all, &all, &place);
        is_bound = is_bound || CPU_EQUAL(&own, &place);
    }
    return is_bound ? all : own;
}

} // namespace ceria::detail
