// A program of its own, since OpenMP binds the main thread to one core before `main`. Run it under OMP_PROC_BIND=true.

#include <ceria/ceria.h>

#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <string>

extern "C" int omp_get_num_procs();

namespace {

int cores_of(pid_t thread) {
    cpu_set_t cores;
    return sched_getaffinity(thread, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    constexpr int skipped = 77;
    const int cores = omp_get_num_procs();
    if (cores < 2) return skipped;

    ceria::TaskManager manager({.cache_dir = ""});
    manager.gpu_register_source(0, "kernel void nothing() {}", "nothing");
    static_cast<void>(manager.devices());
    manager.create_task(0).spawn().wait();
    manager.create_task([] {}).set_cpu(ceria::IO_ANY).spawn().wait();

    // The driver's threads count too. Only the main thread is bound, and it stays so.
    int bound = 0;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
        bound += cores_of(std::stoi(thread.path().filename())) == 1 ? 1 : 0;
    const unsigned workers = ceria::Config().cpu_workers;
    cpu_set_t all;
    CPU_ZERO(&all);
    for (int core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &all);
    const int of_main = cores_of(0);
    sched_setaffinity(0, sizeof all, &all);
    const unsigned unbound = std::min<unsigned>(ceria::Config().cpu_workers, cores);
    std::printf("%d threads are bound, and there are %u workers of %u\n", bound, workers, unbound);
    return of_main == 1 && bound == 1 && workers == unbound ? 0 : 1;
}
