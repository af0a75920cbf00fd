// The tests of ceria-mpi, which library_test.py starts with mpirun.

#include "Check.h"

#include <sched.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <vector>

namespace {

void print_share() {
    const ceria::Config config = ceria::mpi::share_machine();
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::printf("rank=%d workers=%u cores=%d devices=%s device_memory=%s\n", rank, config.cpu_workers,
                CPU_COUNT(&cores), config.devices.c_str(), std::to_string(config.device_memory).c_str());
}

} // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const std::string& part = words.at(0);
    if (part == "model" || part == "model-device") {
        test::run_model(std::stoull(words.at(1)), std::stoull(words.at(2)), part != "model");
    } else if (part == "kernel-forms") {
        test::run_kernel_forms();
    } else if (part == "cases") {
        test::run_cases(words.size() > 1 ? words[1] : "");
    } else if (part == "huge") {
        test::move_over_2_gib();
    } else if (part == "share") {
        print_share();
    } else if (const int status = test::end_in(part); status != 0) {
        return status;
    }
#ifdef __SANITIZE_ADDRESS__
    // In place of the check at exit. By then MPI has dropped its own memory unfreed, and unloaded the modules that took
    // it.
    __lsan_do_leak_check();
#endif
    // In one write, since MPICH leaves the stream unbuffered and the ranks' output would mix.
    std::fputs("passed\n", stdout);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "caught: %s: %s\n", test::subject.c_str(), error.what());
    return 1;
}
