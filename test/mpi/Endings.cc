#include "Check.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <optional>
#include <stdexcept>
#include <thread>

namespace test {
namespace {

using namespace ceria;

/// Rank 0 needs what rank 1 makes with `step`.
void relay(
    mpi::Cluster& cluster, const std::function<void()>& step = [] {}) {
    const auto data = cluster.allocate<int>(1, mpi::on_rank(1));
    const auto make = [step](int& value) {
        step();
        value = 42;
    };
    cluster.create_task(make, overwrite(data)).spawn();
    cluster.create_task([](const int& value) { std::printf("got %d\n", value); }, in(data)).set_rank(0).spawn();
}

int start_mpi(int level) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, level, &provided);
    return provided;
}

void run_in_own_mpi(int level) {
    check(start_mpi(level) == level);
    mpi::Cluster cluster;
    // Rank 1 must still send while it waits for rank 0 to make the second Cluster.
    relay(cluster, [] { usleep(50'000); });
    if (cluster.rank() == 0) cluster.manager().wait_all();
    {
        mpi::Cluster second;
        relay(second);
        relay(cluster);
    }
    cluster.wait_all();
    MPI_Barrier(MPI_COMM_WORLD);
    relay(cluster);
    MPI_Finalize();
    check_throws<UsageError>("after MPI_Finalize", [&] { cluster.wait_all(); });
    check_throws<UsageError>("cannot start again", [] { const mpi::Cluster late; });
}

void fork_beside_cluster() {
    static mpi::Cluster lasting;
    relay(lasting);
    lasting.wait_all();
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        try {
            lasting.wait_all();
        } catch (const UsageError&) {
            std::exit(5);
        }
        std::_Exit(1);
    }
    int status = 0;
    waitpid(child, &status, 0);
    check(WIFEXITED(status) && WEXITSTATUS(status) == 5, "the child's status is " + std::to_string(status));
    relay(lasting);
}

/// No thread can be made with a stack that is larger than the address space.
void allow_threads(bool are_allowed) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{1} << (are_allowed ? 23 : 60));
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

void start_without_a_thread() {
    const int rank = mpi::Cluster().rank();
    TaskManager manager;
    allow_threads(rank != 1);
    check_throws<Error>("rank 1 cannot start a thread", [&] { const mpi::Cluster cluster(manager); });
    allow_threads(true);
    mpi::Cluster cluster(manager);
    relay(cluster);
}

/// Only the task named "forgotten" deserves a warning, and only one.
void forget_to_spawn() {
    mpi::Cluster cluster;
    for (int turn = 0; turn < 3; ++turn) const mpi::Task task = cluster.create_task([] {}).set_name("forgotten");
    mpi::Task moved = cluster.create_task([] {});
    mpi::Task(std::move(moved)).spawn();
    int own = 0;
    mpi::Task refused = cluster.create_task([](int&) {}, inout(own));
    check_throws<UsageError>("call set_rank", [&] { refused.spawn(); });
    check_throws<UsageError>("given rank 9", [&] { cluster.create_task([] {}).set_rank(9).spawn(); });
}

/// Rank 1 makes no call for longer than the timeout that library_test.py sets, while rank 0 waits for it.
void keep_one_rank_busy(int level) {
    start_mpi(level);
    {
        mpi::Cluster cluster;
        if (cluster.rank() == 1) sleep(4);
        relay(cluster);
    }
    MPI_Finalize();
}

/// Passes a number once round the ranks, and waits.
void go_round(mpi::Cluster& cluster, const mpi::Buffer<int>& numbers) {
    const auto pass = [](const int& from, int& to) { to = from + 1; };
    for (int rank = 0; rank < cluster.size(); ++rank)
        cluster.create_task(pass, in(numbers.block(rank)), overwrite(numbers.block((rank + 1) % cluster.size())))
            .spawn();
    cluster.wait_all();
}

/// For a test to kill a rank, or to cut a link.
[[noreturn]] void run_for_ever(mpi::Cluster& cluster) {
    const auto numbers = cluster.allocate<int>(cluster.size());
    go_round(cluster, numbers);
    std::fputs("running\n", stderr);
    for (;; usleep(10'000)) go_round(cluster, numbers);
}

} // namespace

int end_in(std::string_view way) {
    if (way == "fork" || way == "no-thread") {
        way == "fork" ? fork_beside_cluster() : start_without_a_thread();
        return 0;
    }
    if (way == "no-thread-at-exit") {
        if (mpi::Cluster().rank() != 1) sleep(200);
        allow_threads(false);
        return 3;
    }
    if (way == "serialized" || way == "multiple") {
        run_in_own_mpi(way == "multiple" ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED);
        return 0;
    }
    if (way == "busy" || way == "busy-serialized") {
        keep_one_rank_busy(way == "busy" ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED);
        return 0;
    }
    if (way == "funneled") {
        start_mpi(MPI_THREAD_FUNNELED);
        check_throws<UsageError>("MPI_THREAD_FUNNELED", [] { const mpi::Cluster cluster; });
        return MPI_Finalize();
    }
    if (way == "static") {
        static mpi::Cluster lasting;
        relay(lasting);
        return 0;
    }

    if (way == "exit-on-own-thread") {
        std::thread([] {
            static mpi::Cluster lasting;
            relay(lasting);
            std::exit(0);
        }).join();
    }
    if (way == "forgotten") {
        forget_to_spawn();
        return 0;
    }

    if (way.starts_with("static-exit-")) {
        static mpi::Cluster lasting;
        if (way == "static-exit-in-thread" && lasting.rank() == 1) std::thread([] { std::exit(0); }).join();
        if (way == "static-exit-in-task") relay(lasting, [] { std::exit(0); });
        if (way == "static-exit-3" && lasting.rank() == 1) std::exit(3);
        sleep(200);
    }

    mpi::Cluster cluster;
    const bool is_odd = cluster.rank() == 1;
    if (way == "killed") relay(cluster, [] { std::raise(SIGKILL); });
    if (way == "stopped") relay(cluster, [] { std::raise(SIGSTOP); });
    if (way == "endless") run_for_ever(cluster);
    if (way == "exit-in-task") relay(cluster, [] { std::exit(0); });
    if (way == "exit-3" && is_odd) std::exit(3);
    if (way == "exit-0" && is_odd) std::exit(0);
    if (way == "exit-together") {
        relay(cluster);
        std::exit(0);
    }
    if ((way == "throw" || way == "throw-unheard") && is_odd) throw std::runtime_error("no such file");
    // Like a rank in a call of the program's own, which needs the one that has gone.
    if (way == "throw-unheard") sleep(200);
    relay(cluster);
    cluster.wait_all();
    return 0;
}

} // namespace test
