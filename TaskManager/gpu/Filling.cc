#include "gpu/Filling.h"

#include "gpu/Merging.h"
#include "program/FillSource.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ceria::detail {

namespace {

enum class FillParameter : std::uint8_t { to, pattern, count, word };

/// One work-group sets this much in about a microsecond.
constexpr std::uint64_t bytes_a_fill_task = 32 * KiB;
/// The driver's own fill is as good for more.
constexpr std::uint64_t most_fill_tasks = 1024;

bool suits_kernel(const command::Fill& fill) {
    std::uint64_t tasks = 0;
    for (const command::Fill::Run& run : fill.runs) {
        if (run.pattern.size() > sizeof(std::uint64_t) || !run.to.shares_arena_with(fill.runs.front().to)) return false;
        tasks += (run.bytes + bytes_a_fill_task - 1) / bytes_a_fill_task;
    }
    return tasks != 0 && tasks <= most_fill_tasks;
}

void append_rows(command::Launch& launch, const command::Fill::Run& run) {
    const Signature& signature = launch.kernel->signature;
    std::array<std::byte, sizeof(std::uint64_t)> pattern{};
    for (std::size_t i = 0; i < pattern.size(); ++i) pattern[i] = run.pattern[i % run.pattern.size()];
    for (std::uint64_t done = 0; done < run.bytes; done += bytes_a_fill_task) {
        launch.rows.resize(std::size_t{++launch.tasks} * signature.row_size);
        std::byte* const row = &launch.rows[launch.rows.size() - signature.row_size];
        const auto set = [&](FillParameter parameter, auto value) {
            const std::uint32_t offset = signature.parameters[static_cast<std::size_t>(parameter)].row_offset;
            std::memcpy(row + offset, &value, sizeof value);
        };
        const std::uint64_t offset = run.to.offset() + done;
        const std::uint64_t bytes = std::min(run.bytes - done, bytes_a_fill_task);
        launch.widen_operand(0, bytes, true);
        launch.measured_tasks = launch.tasks;
        const std::uint32_t word = 1U << static_cast<unsigned>(std::countr_zero(pattern.size() | offset | bytes));
        set(FillParameter::to, offset);
        set(FillParameter::pattern, pattern);
        set(FillParameter::count, static_cast<std::uint32_t>(bytes / word));
        set(FillParameter::word, word);
    }
}

command::Launch launch_for(const command::Fill& fill, Kernel& filler) {
    command::Launch launch;
    launch.kernel = &filler;
    launch.form = Form::rewritten;
    launch.shape = {{fill_group, 1, 1}, {fill_group, 1, 1}};
    launch.operands.resize(filler.signature.parameters.size());
    launch.operands.front() = {fill.runs.front().to, 0, true};
    for (const command::Fill::Run& run : fill.runs) append_rows(launch, run);
    return launch;
}

} // namespace

std::optional<Api> api_for_fill(const CommandGraph& graph) {
    // Those of later stages are small beside the stage's copies.
    const auto is_fill = [](const Command& command) { return std::holds_alternative<command::Fill>(command.work); };
    const auto first = std::ranges::find_if(graph.commands, is_fill);
    if (first == graph.commands.end() || !suits_kernel(std::get<command::Fill>(first->work))) return std::nullopt;
    std::size_t steps = first->steps();
    for (const Command& command : graph.commands) {
        const auto* const launch = std::get_if<command::Launch>(&command.work);
        if (launch != nullptr && launch->kernel->signature.part.exists() && ++steps >= fewest_merged_launches)
            return launch->kernel->api.value_or(Api::opencl);
    }
    return std::nullopt;
}

void launch_fill(CommandGraph& graph, Kernel& filler) {
    for (CommandIndex index = 0; index < graph.commands.size(); ++index) {
        const auto* const fill = std::get_if<command::Fill>(&graph[index].work);
        if (fill == nullptr) continue;
        graph[index].work = launch_for(*fill, filler);
        // Its stage's upload brings the table.
        graph[index].after.push_back(index - 1);
        return;
    }
}

} // namespace ceria::detail
