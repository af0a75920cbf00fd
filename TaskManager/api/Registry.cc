#include "api/Registry.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace ceria::detail {

void Registry::add_function(std::int64_t id, Function function) {
    const std::lock_guard lock(mutex_);
    Command& command = entry(id);
    if (command.function != nullptr) throw UsageError(fmt::format("command {} already has a CPU function", id));
    command.function = &functions_.emplace_back(std::move(function));
}

void Registry::add_kernel(std::int64_t id, KernelSource source, std::string_view function) {
    const std::lock_guard lock(mutex_);
    Command& command = entry(id);
    if (const KernelEntry* earlier = command.kernel) {
        throw UsageError(fmt::format(R"(command {} cannot take kernel "{}": it already has "{}" of {})", id, function,
                                     earlier->function, earlier->source->name));
    }
    const auto program =
        static_cast<std::uint32_t>(std::find(sources_.begin(), sources_.end(), source) - sources_.begin());
    if (program == sources_.size()) sources_.push_back(std::move(source));
    kernels_.push_back(
        {static_cast<std::uint32_t>(kernels_.size()), program, &sources_[program], std::string(function)});
    command.kernel = &kernels_.back();
}

const Registry::Command& Registry::find_large(std::int64_t id) {
    const std::lock_guard lock(mutex_);
    const auto command = large_.find(id);
    return command == large_.end() ? unknown_ : command->second;
}

std::vector<const KernelEntry*> Registry::kernels() {
    const std::lock_guard lock(mutex_);
    std::vector<const KernelEntry*> all;
    for (const KernelEntry& kernel : kernels_) all.push_back(&kernel);
    return all;
}

} // namespace ceria::detail
