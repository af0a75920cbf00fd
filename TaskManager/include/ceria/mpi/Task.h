#pragma once

#include <ceria/Arguments.h>
#include <ceria/TaskSetters.h>
#include <ceria/detail/Export.h>
#include <ceria/detail/Job.h>
#include <ceria/mpi/Buffer.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace ceria::mpi {

class Cluster;

namespace detail {

class Rank;

/// What the program has said of a task. It becomes an HTask only at `spawn`, and only on the rank that runs it.
struct PendingTask {
    template <class... Settings>
    using OneOfEach = std::tuple<std::optional<Settings>...>;

    PendingTask(Job&& job, Arguments&& arguments) : job(std::move(job)), arguments(std::move(arguments)) {}

    Job job;
    Arguments arguments;
    OneOfEach<std::string, WorkItems, Where, Priority, TimeLimit> settings;
    std::optional<int> rank;
    bool was_refused = false; ///< `spawn` has thrown, so the program did not forget it.

    template <class Setting>
    [[nodiscard]] const std::optional<Setting>& setting() const {
        return std::get<std::optional<Setting>>(settings);
    }

    /// As `Arguments::add`, for each. Every rank does this for every task, and counting the handles to an Array is the
    /// dearest part. So of arguments in a row that name one Array, only the first keeps it alive.
    template <class... Given>
    void hold(const Given&... given) {
        ArgumentsInside::of(arguments).reserve(sizeof...(Given));
        (hold_one(given), ...);
    }

private:
    template <class Given>
    void hold_one(const Given& given) {
        arguments.add(given);
    }
    void hold_one(const DistributedArgument& given) {
        std::vector<HeldArgument>& held = ArgumentsInside::of(arguments);
        const bool is_kept = !held.empty() && held.back().array == given.array;
        HeldArgument& added = held.emplace_back();
        added.argument = given.argument;
        added.array = is_kept ? std::shared_ptr<Array>(std::shared_ptr<Array>(), given.array.get()) : given.array;
        if (given.reducer) added.reducer = given.reducer;
    }
};

/// An empty list, with the room that the rank's last task had.
CERIA_API Arguments spare_arguments(Rank& rank);

} // namespace detail

/// A task of a Cluster that has yet to be spawned. Its setters chain. `set_cpu` chooses among the workers of its rank,
/// and only that rank checks a setting, so a wrong one is the task's failure.
///
/// It must not outlive its Cluster. Once it is spawned, any call throws `UsageError`. The compiler warns of a chain of
/// setters that ends with no `spawn`, and else a line on standard error does.
class CERIA_API Task : public TaskSetters<Task> {
public:
    /// After it, any call of `other` throws `UsageError`.
    Task(Task&& other) noexcept : rank_(std::exchange(other.rank_, nullptr)), pending_(std::move(other.pending_)) {}
    Task& operator=(Task&&) = delete;
    ~Task();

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
    CERIA_UNSPAWNED Task&& set_rank(int rank) && { return std::move(set_rank(rank)); }
    /// @endcond

private:
    friend Cluster;
    friend TaskSetters;

    Task(detail::Rank& rank, detail::Job&& job, Arguments&& arguments)
        : rank_(&rank), pending_(std::move(job), std::move(arguments)) {}

    detail::PendingTask& unspawned();
    template <class Setting>
    void apply(const Setting& setting) {
        std::get<std::optional<Setting>>(unspawned().settings) = setting;
    }
    void apply(std::string_view name) { apply(std::string(name)); }

    detail::Rank* rank_;
    detail::PendingTask pending_;
};

} // namespace ceria::mpi
