#include "mpi/Runner.h"

#include "mpi/Array.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <filesystem>
#include <optional>

namespace ceria::mpi::detail {

namespace {

[[noreturn]] void refuse(const PendingTask& pending, std::size_t index, const std::string& cause) {
    throw UsageError(fmt::format("{}: argument {} {}", describe(pending), index + 1, cause));
}

int owner_of_output(const PendingTask& pending, std::size_t index) {
    const HeldArgument& held = arguments_of(pending)[index];
    if (const std::optional<int> owner = held.array->owner_of_block_with(held.argument)) return *owner;
    std::optional<int> only;
    held.array->for_each_run(Patch::of(held.argument), [&](std::size_t, std::size_t, int owner) {
        if (only.value_or(owner) != owner) {
            refuse(pending, index,
                   fmt::format("writes elements of ranks {} and {}: spawn a task for each block", *only, owner));
        }
        only = owner;
    });
    return only.value_or(0);
}

} // namespace

std::string name_of(const PendingTask& pending) {
    const std::string name = pending.setting<std::string>().value_or("");
    return name.empty() && !pending.job.function ? fmt::format("command {}", pending.job.command.value) : name;
}

std::string describe(const PendingTask& pending) {
    const std::string name = name_of(pending);
    return fmt::format("task {}({}:{})", name.empty() ? "" : fmt::format("\"{}\" ", name),
                       std::filesystem::path(pending.job.file).filename().string(), pending.job.line);
}

int choose_rank(const PendingTask& pending) {
    std::optional<int> chosen = pending.rank;
    std::optional<int> first_reduced;
    for (std::size_t i = 0; i < arguments_of(pending).size(); ++i) {
        const HeldArgument& held = arguments_of(pending)[i];
        if (!is_output(held.argument)) continue;
        if (!held.array) {
            if (pending.rank) continue;
            refuse(pending, i, "writes memory that only one rank has: use a Buffer of the Cluster, or call set_rank");
        }
        const int owner = owner_of_output(pending, i);
        if (held.argument.mode == Mode::reduce) {
            first_reduced = first_reduced.value_or(owner);
        } else if (chosen.value_or(owner) == owner) {
            chosen = owner;
        } else {
            refuse(pending, i,
                   fmt::format("writes elements of rank {}, but {} puts the task on rank {}", owner,
                               pending.rank ? "set_rank" : "an earlier one", *chosen));
        }
    }
    if (chosen) return *chosen;
    for (const HeldArgument& held : arguments_of(pending)) {
        if (is_distributed(held, Mode::in)) return held.array->owner_at(held.argument.data);
    }
    return first_reduced.value_or(0);
}

} // namespace ceria::mpi::detail
