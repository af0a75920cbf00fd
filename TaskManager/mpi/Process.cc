#include "mpi/Process.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace ceria::mpi::detail {

namespace {

struct Process {
    std::mutex mutex;
    std::vector<const Membership*> members;
    std::uint64_t joined = 0;
    bool is_watched = false;
    bool has_started_mpi = false;
    int level = MPI_THREAD_SINGLE;
    int world_rank = 0;
    bool is_forked = false;
    std::atomic<bool> has_deserted = false;
    std::mutex calls;
    std::set<std::pair<std::string, int>> warned_places;
};

/// Never destroyed, since a static Cluster and the exit handler use it late.
Process& process() {
    static auto* const only = new Process;
    return *only;
}

bool has_mpi_ended() {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    return has_ended != 0;
}

std::vector<const Membership*> members() {
    const std::lock_guard lock(process().mutex);
    return process().members;
}

/// Gives the launcher a second to read what this rank has written to a pipe. MPICH 4.0.2's drops the rest at an abort.
void await_reader(int descriptor) {
    struct stat file {};
    if (fstat(descriptor, &file) != 0 || !S_ISFIFO(file.st_mode)) return;
    int unread = 0;
    for (int naps = 0; naps < 1000 && ioctl(descriptor, FIONREAD, &unread) == 0 && unread != 0; ++naps)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void abort_if_deserted(int status = 1) {
    if (process().has_deserted)
        abort_job("it left its Cluster with an exception, and the others did not follow", status);
}

/// `MPI_Finalize` starts by deleting the attributes of `MPI_COMM_SELF`, while all of MPI still works.
int before_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
    abort_if_deserted();
    const std::vector<const Membership*> open = members();
    try {
        std::for_each(open.rbegin(), open.rend(), [](const Membership* member) { member->close(); });
    } catch (const std::exception& error) {
        abort_job(error.what());
    }
    return MPI_SUCCESS;
}

bool is_in_job() {
    return !is_forked_child() && !has_mpi_ended();
}

void check_exit(int status, void* /*argument*/) {
    if (!is_in_job()) return;
    abort_if_deserted(status);
    for (const Membership* member : members()) {
        if (status != 0 || !member->is_own_thread())
            abort_job(fmt::format("exit({}) was called while its Cluster was running", status), status);
    }
}

/// A static Cluster would be destroyed, and wait for the other ranks, before any handler that is older than it. But
/// `exit` starts with the calling thread's objects, and a handler that one of those adds runs next.
struct ExitWatch {
    ExitWatch() = default;
    ExitWatch(const ExitWatch&) = delete;
    ExitWatch& operator=(const ExitWatch&) = delete;
    ~ExitWatch() { on_exit(check_exit, nullptr); }
};

void at_exit(int status, void* argument) {
    check_exit(status, argument);
    if (!is_in_job() || !process().has_started_mpi) return;
    if (status != 0) {
        // Finalising waits for every rank, which lets them all say why they failed. But they may be waiting for this
        // one.
        std::fflush(nullptr);
        try {
            std::thread([status] {
                std::this_thread::sleep_for(patience);
                std::_Exit(status);
            }).detach();
        } catch (const std::exception&) {
            abort_job(fmt::format("it exits with {}, and has no thread to limit its wait for the others", status),
                      status);
        }
    }
    MPI_Finalize();
}

void start_and_watch(Process& state) {
    int has_started = 0;
    MPI_Initialized(&has_started);
    if (has_started == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &state.level);
    state.has_started_mpi = has_started == 0;
    MPI_Query_thread(&state.level);
    MPI_Comm_rank(MPI_COMM_WORLD, &state.world_rank);
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    MPI_Comm_free_keyval(&key);
    on_exit(at_exit, nullptr);
    pthread_atfork(nullptr, nullptr, [] { process().is_forked = true; });
}

/// A barrier that lets other Clusters call MPI meanwhile. A rank may need their messages in order to come.
void meet(MPI_Comm comm, std::unique_lock<std::mutex>& calls) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(comm, &request);
    for (int have_met = 0; have_met == 0; MPI_Test(&request, &have_met, MPI_STATUS_IGNORE)) {
        calls.unlock();
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        calls.lock();
    }
}

} // namespace

bool is_forked_child() {
    return process().is_forked;
}

void refuse_forked_child() {
    if (is_forked_child()) throw UsageError("a process that was forked from a rank cannot use a Cluster");
}

void require_mpi(MPI_Comm comm) {
    refuse_forked_child();
    if (has_mpi_ended()) throw UsageError("MPI has been finalised, and cannot start again");
    abort_if_deserted();
    Process& state = process();
    std::unique_lock lock(state.calls);
    if (!std::exchange(state.is_watched, true)) start_and_watch(state);
    if (state.level < MPI_THREAD_SERIALIZED) {
        throw UsageError(fmt::format("MPI runs at the level {}, but Ceria calls it from several threads: start it with "
                                     "MPI_Init_thread and MPI_THREAD_MULTIPLE, or leave that to Ceria",
                                     state.level == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED"));
    }
    if (comm == MPI_COMM_NULL) throw UsageError("the communicator is MPI_COMM_NULL");
    int joins_two_groups = 0;
    MPI_Comm_test_inter(comm, &joins_two_groups);
    if (joins_two_groups != 0) throw UsageError("the communicator joins two groups: use MPI_Intercomm_merge first");
    if (state.level != MPI_THREAD_MULTIPLE) meet(comm, lock);
}

bool may_call_mpi_at_any_time() {
    return process().level == MPI_THREAD_MULTIPLE;
}

std::mutex& mutex_for_calls(std::mutex& own) {
    return may_call_mpi_at_any_time() ? own : process().calls;
}

void abort_job(std::string_view reason, int status) {
    std::fflush(nullptr);
    std::fputs(fmt::format("ceria: rank {} ends the job: {}\n", process().world_rank, reason).c_str(), stderr);
    await_reader(STDOUT_FILENO);
    await_reader(STDERR_FILENO);
    const int failure = status % 256 == 0 ? 1 : status;
    MPI_Abort(MPI_COMM_WORLD, failure);
    std::_Exit(failure);
}

void abort_for_silence(std::string_view whom, std::chrono::seconds timeout) {
    abort_job(
        fmt::format("{} has not answered for {} s (CERIA_MPI_TIMEOUT): it has died or been stopped, or the network "
                    "to it is down",
                    whom, timeout.count()));
}

void warn_once(const char* file, int line, std::string_view warning) {
    const std::lock_guard lock(process().mutex);
    if (process().warned_places.emplace(file, line).second)
        std::fputs(fmt::format("ceria: rank {}: {}\n", process().world_rank, warning).c_str(), stderr);
}

void note_desertion() {
    process().has_deserted = true;
}

Membership::Membership(const TaskManager& manager, std::function<void()> close)
    : manager_(manager), close_(std::move(close)) {
    // Only on the main thread: another thread's objects are also destroyed when it ends with no `exit`.
    if (gettid() == getpid()) {
        thread_local const ExitWatch watch;
    }
    const std::lock_guard lock(process().mutex);
    // A manager's workers poll for one Cluster, and its `wait_all` reports to one.
    if (std::ranges::any_of(process().members, [&](const Membership* other) { return &other->manager_ == &manager; }))
        throw UsageError("the TaskManager already serves a Cluster: give each its own");
    number_ = ++process().joined;
    process().members.push_back(this);
}

Membership::~Membership() {
    const std::lock_guard lock(process().mutex);
    std::erase(process().members, this);
}

} // namespace ceria::mpi::detail
