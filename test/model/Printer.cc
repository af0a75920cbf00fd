#include "Printer.h"

#include <fmt/core.h>

#include <array>
#include <string_view>

namespace ceria::model {

namespace {

template <class Enum, std::size_t count>
const char* name_of(Enum value, const std::array<const char*, count>& names) {
    return names.at(static_cast<std::size_t>(value));
}

std::string text(Home home) {
    return name_of(home, std::array{"lent", "adopt(array)", "allocate", "adopt(move(vector))"});
}

std::string text(Where where) {
    if (where.index != Where::any_index)
        return fmt::format("{}({})", where.kind == Where::Kind::cpu ? "cpu" : "gpu", where.index);
    return name_of(where.kind, std::array{"ANY", "CPU_ANY", "GPU_ANY", "IO_ANY", "HOST"});
}

std::string text(const Region& region) {
    if (region.ld == 0) return fmt::format("s{}[{}+{}]", region.store, region.first, region.cols);
    const std::string planes = fmt::format(" {} planes, height {} row {}", region.planes, region.height, region.row);
    return fmt::format("s{}[{}+{}x{} ld {} col {}{}{}]", region.store, region.first, region.rows, region.cols,
                       region.ld, region.col, region.is_box() ? planes : "", region.is_pitched ? " pitched" : "");
}

std::string when(bool holds, std::string_view words) {
    return holds ? fmt::format(", {}", words) : "";
}

std::string text(const Task& task) {
    std::string line =
        name_of(task.code, std::array{"sync task", "function", "Block function", "kernel", "kernel or function",
                                      "kernel or Block function", "native", "copy"});
    if (task.code != Code::sync) line += fmt::format(" on {}: in {}", text(task.where), text(task.input));
    for (const Output& output : task.outputs) {
        constexpr std::array modes{"inout",       "inout (even words)", "overwrite",  "commute",
                                   "reduce plus", "reduce min",         "reduce max", "reduce compose"};
        line += fmt::format(", {} {}", name_of(output.mode, modes), text(output.region));
    }
    if (task.scratch) line += fmt::format(", scratch of {}", *task.scratch);
    if (task.salt) line += ", value in " + text(*task.salt);
    if (task.own_salt) line += fmt::format(", value {:#x}", *task.own_salt);
    if (task.count) line += ", count in " + text(*task.count);
    if (task.items != Task().items) line += fmt::format(", {} items", task.items);
    if (task.priority != 0) line += fmt::format(", priority {}", task.priority);
    if (task.group != 0) line += fmt::format(", group {}", task.group);
    if (task.awaited) line += fmt::format(", wait_for #{}", *task.awaited);
    if (task.awaited_tag) line += fmt::format(", wait_for tag {}", *task.awaited_tag);
    if (task.tag) line += fmt::format(", tag {}", *task.tag);
    constexpr std::array posts{"", "post looks", "post edits", "post spawns", "post throws", "post takes the error"};
    return line + when(task.post != Post::none, name_of(task.post, posts)) + when(task.throws, "throws") +
           when(task.has_timeout, "timeout") + when(task.deadline == Deadline::far_off, "deadline far off") +
           when(task.deadline == Deadline::past, "deadline past") + when(task.is_cancelled, "cancelled first") +
           when(task.is_gate, "stands still until the spawner blocks") + when(task.is_forgotten, "handle dropped") +
           when(task.lends_addresses, "children use its addresses");
}

std::string text(const Access& access) {
    return fmt::format("host {} {}", access.writes ? "changes" : "reads", text(access.region)) +
           when(access.keeps_view, "keeps the view") + when(access.skips_view, "in the array if it may");
}

std::string text(const WriteThrough& step) {
    std::string line = "write_through " + text(step.region);
    for (const Where place : step.places) line += ", " + text(place);
    return line;
}

std::string text(const WaitGroup& wait) {
    if (wait.group == 0) return "wait_all";
    return fmt::format("{} group {}", wait.ends ? "end" : "wait for", wait.group) + when(wait.by_then, "by then()");
}

std::string text(const Prefetch& step) {
    return fmt::format("prefetch {} to {}", text(step.region), text(step.place));
}

std::string text(const Renew& renew) {
    return fmt::format("drop s{} and make it again as {}", renew.store, text(renew.home));
}

std::string text(const Wait& wait) {
    return fmt::format("wait for #{}", wait.task);
}

std::string text(const Cancel& cancel) {
    return fmt::format("cancel #{}", cancel.task) + when(cancel.is_late, "once Core has caught up");
}

std::string text(const CancelGroup& cancel) {
    return fmt::format("cancel group {}", cancel.group);
}

std::string text(const ReleaseTag& release) {
    return fmt::format("release tag {}", release.tag);
}

std::string text(const CloseViews& /*step*/) {
    return "end the kept views";
}

std::string text(const Stall& /*step*/) {
    return "devices stand still until the spawner blocks";
}

std::string text(const RecordTasks& /*step*/) {
    return "record";
}

std::string text(const Replay& replay) {
    if (!replay.loop) return fmt::format("replay #{}, as", replay.recording);
    return fmt::format("replay #{} while {}, at most {} times, the last as", replay.recording, text(replay.loop->flag),
                       replay.loop->most);
}

std::string text(const Body& body, std::size_t indent) {
    std::string lines;
    for (const Step& step : body) {
        const std::string action = std::visit([](const auto& chosen) { return text(chosen); }, step.action);
        lines += fmt::format("{:{}}#{} {}{}\n", "", indent, step.id, action, when(step.is_on_new_thread, "new thread"));
        if (const Body* inner = inner_steps(step)) lines += text(*inner, indent + 4);
    }
    return lines;
}

std::string text(const Setup& setup) {
    return fmt::format("{} CPU workers, {} {} devices, {} in place, device_memory {}", setup.cpu_workers, setup.devices,
                       setup.driver == Driver::devices ? "real" : "scripted", setup.devices_in_place,
                       setup.device_memory) +
           when(!setup.pipeline, "no pipeline") + when(!setup.fuse, "no fusion") + when(setup.check, "check") +
           when(setup.is_prompt, "prompt");
}

} // namespace

std::string to_string(const Program& program) {
    std::string steps;
    for (const Body& thread : program.threads) steps += "thread\n" + text(thread, 4);
    std::string stores;
    for (std::size_t index = 0; index < program.stores.size(); ++index) {
        const Store& store = program.stores[index];
        if (steps.find(fmt::format(" s{}", index)) == std::string::npos) continue;
        stores += fmt::format("s{}: {} words, {}{}{}\n", index, store.size, text(store.home),
                              when(store.is_pinned && has_array(store.home), "pinned"),
                              when(store.maker != 0, fmt::format("made by #{}", store.maker)));
    }
    return fmt::format("{}; group {} has max_in_flight {}\n{}{}", text(program.setup), limited_group,
                       program.max_in_flight, stores, steps);
}

} // namespace ceria::model
