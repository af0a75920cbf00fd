#pragma once

#include <ceria/Extent.h>
#include <ceria/TaskManager.h>
#include <ceria/Where.h>
#include <ceria/detail/Export.h>
#include <ceria/mpi/Buffer.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ceria::mpi {

class Cluster;

namespace detail {

class Rank;

/// All that is known of a task before its rank is.
struct Draft {
    Job job;
    /// Calls `TaskManager::create_task` with that many arguments.
    HTask (*create)(TaskManager&, Job&, std::span<const Operand>);
    std::vector<Operand> operands = {};
    std::vector<std::byte> values = {}; ///< What the operands that are values point at.
    std::optional<int> rank = {};
    std::optional<std::pair<Extent, Extent>> range = {};
    Where where = ANY;
    int priority = 0;
    std::optional<std::chrono::duration<double>> timeout = {};
    std::string name = {};
    bool was_refused = false; ///< `spawn` has thrown, so the program did not forget it.
};

template <std::size_t... index>
HTask create_from(TaskManager& manager, Job& job, [[maybe_unused]] std::span<const Operand> operands) {
    return manager.create_task(std::move(job), operands[index].argument...);
}

template <std::size_t... index>
constexpr auto creator(std::index_sequence<index...> /*indices*/) {
    return &create_from<index...>;
}

/// The result points at `given`, like that of `to_argument`.
template <class T>
Operand to_operand(const T& given) {
    if constexpr (std::is_same_v<T, Operand>) {
        return given;
    } else if constexpr (std::is_same_v<T, Reduction>) {
        return {static_cast<const Argument&>(given.range), nullptr, given.reducer, given.range.handle};
    } else if constexpr (std::is_same_v<T, BufferArgument>) {
        return {static_cast<const Argument&>(given), nullptr, nullptr, given.handle};
    } else {
        return {to_argument(given)};
    }
}

} // namespace detail

/// A task of a Cluster that has yet to be spawned. The setters chain.
///
/// It must not outlive its Cluster. Once it is spawned, any call throws `UsageError`. The compiler warns of a chain of
/// setters that ends with no `spawn`, and else a line on standard error does.
class CERIA_API Task {
public:
    /// After it, any call of `other` throws `UsageError`.
    Task(Task&& other) noexcept : rank_(std::exchange(other.rank_, nullptr)), draft_(std::move(other.draft_)) {}
    Task& operator=(Task&&) = delete;
    ~Task();

    /// As `HTask::NDrange`.
    Task& NDrange(const Extent& global, const Extent& local = {}) &;
    /// As `HTask::no_NDrange`.
    Task& no_NDrange() &;
    /// As `HTask::set_cpu`, among the workers of the task's rank.
    Task& set_cpu(Where where) &;
    /// As `HTask::set_priority`.
    Task& set_priority(int priority) &;
    /// As `HTask::set_timeout`.
    Task& set_timeout(std::chrono::duration<double> limit) &;
    /// As `HTask::set_name`.
    Task& set_name(std::string_view name) &;

    /// Has the task run on that rank, which must own whatever it names with `inout` or `overwrite`.
    Task& set_rank(int rank) &;

    /// Spawns the task on its rank, and on each rank the transfers that it needs from there. It returns that rank.
    ///
    /// That is the owner of what the task names with `inout` or `overwrite`. If there is nothing such, and no
    /// `set_rank`, it is the owner of the first element that it reads, else of what it reduces to, else rank 0.
    ///
    /// It throws `UsageError`, on every rank, if the task has no such rank. A mistake that only its own rank can see,
    /// such as an argument of the wrong type, is the task's failure.
    int spawn();

    /// @cond
    // The setters again, for a task that has no name: nothing could spawn it afterwards.
    CERIA_UNSPAWNED Task&& NDrange(const Extent& global, const Extent& local = {}) && {
        return std::move(NDrange(global, local));
    }
    CERIA_UNSPAWNED Task&& no_NDrange() && { return std::move(no_NDrange()); }
    CERIA_UNSPAWNED Task&& set_cpu(Where where) && { return std::move(set_cpu(where)); }
    CERIA_UNSPAWNED Task&& set_priority(int priority) && { return std::move(set_priority(priority)); }
    CERIA_UNSPAWNED Task&& set_timeout(std::chrono::duration<double> limit) && { return std::move(set_timeout(limit)); }
    CERIA_UNSPAWNED Task&& set_name(std::string_view name) && { return std::move(set_name(name)); }
    CERIA_UNSPAWNED Task&& set_rank(int rank) && { return std::move(set_rank(rank)); }
    /// @endcond

private:
    friend Cluster;

    Task(detail::Rank& rank, detail::Draft draft);

    detail::Draft& unspawned();

    detail::Rank* rank_;
    detail::Draft draft_;
};

} // namespace ceria::mpi
