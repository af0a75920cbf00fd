#include "graph/Task.h"

#include "graph/Bundle.h"
#include "graph/Group.h"
#include "support/Counted.h"
#include "support/SymbolNames.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <string_view>

namespace ceria::detail {

Group* Task::living_group() const {
    return group != nullptr && group->generation == group_generation ? group : nullptr;
}

const Task* Task::ancestor_at(std::uint32_t wanted) const {
    if (depth() <= wanted) return nullptr;
    const Task* elder = parent;
    while (elder->depth() >= wanted + Lineage::landmark_interval) elder = elder->lineage.landmark;
    while (elder->depth() > wanted) elder = elder->parent;
    return elder;
}

std::exception_ptr timeout_error(const Task& task, std::string_view consequence) {
    const double seconds = std::chrono::duration<double>(task.extras->timeout).count();
    return std::make_exception_ptr(
        error_in<Timeout>(task, fmt::format("it ran for more than {:g} s{}", seconds, consequence)));
}

void make_scratch(const Task& task, Scratch::Copier copier) {
    if (task.extras->scratch.make(task.arguments(), copier)) return;
    throw error_in<OutOfMemory>(task, fmt::format("the host has no room for its {} bytes of scratch memory",
                                                  Scratch::bytes_for(task.arguments())));
}

std::byte* make_scratch(const Task& bundle, std::size_t bytes) {
    bundle.extras->scratch.is_used = true;
    std::byte* const memory = bundle.extras->scratch.make(bytes);
    if (memory == nullptr) throw error_in<OutOfMemory>(bundle, "the host has no room for its tasks' scratch memory");
    return memory;
}

NoWorker no_device_error(const Task& task, std::size_t devices) {
    const std::int32_t index = task.where.index;
    if (index != Where::any_index && static_cast<std::size_t>(index) >= devices)
        return error_in<NoWorker>(
            task, fmt::format("it is set to gpu({}), but the manager has {}", index, counted(devices, "device")));
    const ApiFacts& needed = facts_of(first_api([&](Api api) { return task.kernel->for_api(api) != nullptr; }));
    if (index != Where::any_index) {
        return error_in<NoWorker>(
            task, fmt::format("it is set to gpu({}), which does not run {}, and its command has no other kernel", index,
                              needed.name));
    }
    return error_in<NoWorker>(task,
                              fmt::format("it needs {} {} device, and the manager has none. No driver offers one, or "
                                          "the devices setting leaves it out: `ceria info` says which",
                                          needed.article, needed.name));
}

OutOfMemory over_budget_error(const Task& task, std::uint64_t bytes, std::uint64_t budget) {
    return error_in<OutOfMemory>(task,
                                 fmt::format("its ranges need {} bytes, but the device's budget is {}", bytes, budget));
}

std::string describe(const Task& task) {
    if (const Bundle* bundle = task.bundle()) return bundle->description;
    if (task.as<role::Handle>() != nullptr) return "a replay";
    // Such a member has no handle, so it is never described after its parent has gone.
    if (task.parent != nullptr && task.lineage.ordered_by == Lineage::OrderedBy::replay)
        return describe(*task.parent->bundle()->members[task.lineage.place].task);
    std::string_view file = task.file;
    file.remove_prefix(file.rfind('/') + 1);
    std::string name;
    if (!task.name().empty()) {
        name = fmt::format(" \"{}\"", task.name());
    } else if (task.kernel != nullptr && task.kernel->with_source() != nullptr) {
        name = fmt::format(" \"{}\"", task.kernel->with_source()->function);
    } else if (task.has_command) {
        name = fmt::format(" of command {}", task.command);
    }
    return fmt::format("task{} ({}:{})", name, file, task.line);
}

std::string describe_argument(const Task& task, std::size_t index) {
    const Access& access = task.accesses[index];
    const Type& type = *access.type;
    const Attachment attachment = access.attachment();
    if (access.is_image()) {
        const std::array<std::size_t, 3> size = access.image_size();
        return fmt::format(
            "argument {} is an {}image of {{{}}} pixels of {}", index + 1, access.is_output() ? "" : "input ",
            fmt::join(std::span(size).first(attachment.image_dimensions), ", "), format_text(attachment.format));
    }
    const char* kind = access.mode == Mode::local     ? "local memory"
                       : access.mode == Mode::scratch ? "scratch memory"
                       : access.is_box()              ? "a box"
                       : access.is_tile()             ? "a tile"
                                                      : "a range";
    std::string text = access.mode == Mode::value
                           ? fmt::format("a value of type {}", type.name)
                           : fmt::format("{} of {} {}", kind, access.bytes / type.size, type.name);
    if (type.scalar == Scalar::none) text += fmt::format(" (size {})", type.size);
    if (access.is_symbol()) text += fmt::format(" for the symbol `{}`", symbol_name(attachment.symbol));
    return fmt::format("argument {} is {}", index + 1, text);
}

} // namespace ceria::detail
