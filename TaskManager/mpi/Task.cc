#include <ceria/mpi/Task.h>

#include "mpi/Process.h"
#include "mpi/Rank.h"
#include "mpi/Runner.h"

#include <ceria/Error.h>

#include <algorithm>
#include <exception>
#include <new>

namespace ceria::mpi {

Task::Task(detail::Rank& rank, detail::Draft draft) : rank_(&rank), draft_(std::move(draft)) {
    const auto bytes_of = [](const detail::Operand& operand) {
        return operand.argument.mode == detail::Mode::value ? operand.argument.type->size : 0;
    };
    std::size_t bytes = 0;
    for (const detail::Operand& operand : draft_.operands) bytes += bytes_of(operand);
    draft_.values.resize(bytes);
    std::byte* next = draft_.values.data();
    for (detail::Operand& operand : draft_.operands) {
        if (bytes_of(operand) == 0) continue;
        const auto* const given = static_cast<const std::byte*>(std::exchange(operand.argument.data, next));
        next = std::copy_n(given, bytes_of(operand), next);
    }
}

Task::~Task() {
    if (rank_ == nullptr || draft_.was_refused || std::uncaught_exceptions() != 0 || detail::is_forked_child()) return;
    try {
        detail::warn_once(draft_.job.file, draft_.job.line,
                          detail::describe(draft_) + " was created but never spawned: call spawn()");
    } catch (const std::bad_alloc&) {
        // The warning is not worth ending the program for.
    }
}

detail::Draft& Task::unspawned() {
    if (rank_ == nullptr) throw UsageError("the task has already been spawned, or was moved from");
    return draft_;
}

Task& Task::NDrange(const Extent& global, const Extent& local) & {
    unspawned().range = {global, local};
    return *this;
}

Task& Task::no_NDrange() & {
    return NDrange({1});
}

Task& Task::set_cpu(Where where) & {
    unspawned().where = where;
    return *this;
}

Task& Task::set_priority(int priority) & {
    unspawned().priority = priority;
    return *this;
}

Task& Task::set_timeout(std::chrono::duration<double> limit) & {
    unspawned().timeout = limit;
    return *this;
}

Task& Task::set_name(std::string_view name) & {
    unspawned().name = name;
    return *this;
}

Task& Task::set_rank(int rank) & {
    detail::Draft& draft = unspawned();
    detail::check_rank("set_rank", rank, rank_->ranks());
    draft.rank = rank;
    return *this;
}

int Task::spawn() {
    detail::Draft& draft = unspawned();
    draft.was_refused = true; // It counts only if the next line throws.
    const int runner = rank_->spawn(draft);
    rank_ = nullptr;
    draft.operands.clear();
    return runner;
}

} // namespace ceria::mpi
