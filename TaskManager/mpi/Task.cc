#include <ceria/mpi/Task.h>

#include "mpi/Process.h"
#include "mpi/Rank.h"
#include "mpi/Runner.h"

#include <ceria/Error.h>

#include <exception>
#include <new>

namespace ceria::mpi {

Task::~Task() {
    if (rank_ == nullptr || pending_.was_refused || std::uncaught_exceptions() != 0 || detail::is_forked_child())
        return;
    try {
        detail::warn_once(pending_.job.file, pending_.job.line,
                          detail::describe(pending_) + " was created but never spawned: call spawn()");
    } catch (const std::bad_alloc&) {
        // The warning is not worth ending the program for.
    }
}

detail::PendingTask& Task::unspawned() {
    if (rank_ == nullptr) throw UsageError("the task has already been spawned, or was moved from");
    return pending_;
}

Task& Task::set_rank(int rank) & {
    detail::PendingTask& pending = unspawned();
    detail::check_rank("set_rank", rank, rank_->ranks());
    pending.rank = rank;
    return *this;
}

int Task::spawn() {
    detail::PendingTask& pending = unspawned();
    pending.was_refused = true; // It counts only if the next line throws.
    const int runner = rank_->spawn(pending);
    pending.arguments.clear();
    std::swap(pending.arguments, std::exchange(rank_, nullptr)->spare_arguments);
    return runner;
}

/// Only the Cluster's own thread may spawn, but any could create a task.
Arguments detail::spare_arguments(Rank& rank) {
    return rank.is_own_thread() ? std::move(rank.spare_arguments) : Arguments();
}

} // namespace ceria::mpi
