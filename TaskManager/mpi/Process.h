#pragma once

#include <ceria/TaskManager.h>

#include <mpi.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

// MPI starts and ends once for a process. This is all the state that the library keeps for that.

namespace ceria::mpi::detail {

/// How long a rank that has failed waits for the others to come to the same point.
inline constexpr std::chrono::seconds patience(10);

/// Starts MPI if the program has not. Throws `UsageError` if MPI has ended or its thread level is too low, or if `comm`
/// is not a group that this process is in. All its ranks call this, and may then hold the mutex for calls in a blocking
/// collective.
void require_mpi(MPI_Comm comm);

/// Whether this process was forked from a rank. It has none of the rank's threads, and must not call MPI.
bool is_forked_child();
/// Throws `UsageError` in such a process.
void refuse_forked_child();

/// Whether MPI runs at `MPI_THREAD_MULTIPLE`.
bool may_call_mpi_at_any_time();
/// The mutex to hold for each call of MPI: `own`, or under `MPI_THREAD_SERIALIZED` the process's.
std::mutex& mutex_for_calls(std::mutex& own);

/// Prints the reason, and ends every rank.
[[noreturn]] void abort_job(std::string_view reason, int status = 1);

/// The same, if `work` throws.
template <class Work>
void abort_on_error(std::string_view what_failed, Work work) noexcept {
    try {
        work();
    } catch (const std::exception& error) {
        abort_job(std::string(what_failed) + ": " + error.what());
    }
}

/// The same, since `whom` has not answered for the `timeout`.
[[noreturn]] void abort_for_silence(std::string_view whom, std::chrono::seconds timeout);

/// Writes a line to standard error, unless one has been written about that place in the program.
void warn_once(const char* file, int line, std::string_view warning);

/// Notes that this process has left a Cluster on its own, so that the job can only be aborted.
void note_desertion();

/// While it lives, the end of MPI first calls `close`. So a Cluster may outlive `MPI_Finalize`, or a call of `exit`.
class Membership {
public:
    /// Throws `UsageError` if the manager serves another Cluster.
    Membership(const TaskManager& manager, std::function<void()> close);
    Membership(const Membership&) = delete;
    Membership& operator=(const Membership&) = delete;
    ~Membership();

    [[nodiscard]] std::uint64_t number() const { return number_; }
    [[nodiscard]] bool is_own_thread() const { return std::this_thread::get_id() == thread_; }
    void close() const { close_(); }

private:
    const TaskManager& manager_;
    std::function<void()> close_;
    std::thread::id thread_ = std::this_thread::get_id();
    std::uint64_t number_ = 0;
};

} // namespace ceria::mpi::detail
