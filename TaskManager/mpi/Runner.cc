#include "mpi/Runner.h"

#include "mpi/Array.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <filesystem>
#include <optional>

namespace ceria::mpi::detail {

namespace {

[[noreturn]] void refuse(const Draft& draft, std::size_t index, const std::string& cause) {
    throw UsageError(fmt::format("{}: argument {} {}", describe(draft), index + 1, cause));
}

int owner_of_output(const Draft& draft, std::size_t index) {
    const Operand& operand = draft.operands[index];
    std::optional<int> only;
    operand.array->for_each_run(Patch::of(operand.argument), [&](std::size_t, std::size_t, int owner) {
        if (only.value_or(owner) != owner) {
            refuse(draft, index,
                   fmt::format("writes elements of ranks {} and {}: spawn a task for each block", *only, owner));
        }
        only = owner;
    });
    return only.value_or(0);
}

} // namespace

std::string name_of(const Draft& draft) {
    return draft.name.empty() && !draft.job.function ? fmt::format("command {}", draft.job.command.value) : draft.name;
}

std::string describe(const Draft& draft) {
    const std::string name = name_of(draft);
    return fmt::format("task {}({}:{})", name.empty() ? "" : fmt::format("\"{}\" ", name),
                       std::filesystem::path(draft.job.file).filename().string(), draft.job.line);
}

int choose_rank(const Draft& draft) {
    std::optional<int> chosen = draft.rank;
    std::optional<int> first_read;
    std::optional<int> first_reduced;
    for (std::size_t i = 0; i < draft.operands.size(); ++i) {
        const Operand& operand = draft.operands[i];
        if (is_distributed(operand, Mode::in) && !first_read)
            first_read = operand.array->owner_at(operand.argument.data);
        if (!is_output(operand.argument)) continue;
        if (!operand.array) {
            if (draft.rank) continue;
            refuse(draft, i, "writes memory that only one rank has: use a Buffer of the Cluster, or call set_rank");
        }
        const int owner = owner_of_output(draft, i);
        if (operand.argument.mode == Mode::reduce) {
            first_reduced = first_reduced.value_or(owner);
        } else if (chosen.value_or(owner) == owner) {
            chosen = owner;
        } else {
            refuse(draft, i,
                   fmt::format("writes elements of rank {}, but {} puts the task on rank {}", owner,
                               draft.rank ? "set_rank" : "an earlier one", *chosen));
        }
    }
    return chosen.value_or(first_read.value_or(first_reduced.value_or(0)));
}

} // namespace ceria::mpi::detail
