#include "api/Registry.h"

#include "cpu/Execution.h"
#include "program/FoldSource.h"
#include "program/OwnSources.h"
#include "program/PackSource.h"

#include <ceria/Error.h>

#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace ceria::detail {

namespace {

class ScopedNative final : public NativeFunction {
public:
    ScopedNative(std::unique_ptr<NativeFunction> function, const Surroundings& surroundings)
        : NativeFunction(*function), function_(std::move(function)), surroundings_(surroundings) {}

    void call(const void* queue, std::span<const NativeArgument> arguments) override {
        const NativeScope scope;
        const ProgramCall program(surroundings_);
        function_->call(queue, arguments);
    }

private:
    std::unique_ptr<NativeFunction> function_;
    const Surroundings& surroundings_;
};

} // namespace

void Registry::add_function(std::int64_t id, Function function) {
    const std::lock_guard lock(mutex_);
    Command& command = entry(id);
    if (command.function != nullptr) throw UsageError(fmt::format("command {} already has a CPU function", id));
    command.function = &functions_.emplace_back(std::move(function));
}

void Registry::add_kernel(std::int64_t id, KernelSource source, std::string_view function) {
    const std::lock_guard lock(mutex_);
    Command& command = entry_without_kernel(id, source.api, fmt::format("kernel \"{}\"", function));
    KernelEntry& kernel = add_entry(std::move(source), function);
    kernel.fingerprint = boost::hash_value(std::tie(id, kernel.function, kernel.source->text, kernel.source->options));
    publish(command, kernel);
}

void Registry::add_native(std::int64_t id, std::unique_ptr<NativeFunction> function) {
    const std::lock_guard lock(mutex_);
    Command& command = entry_without_kernel(id, api_named(function->backend), "a native function");
    KernelEntry& kernel = add_entry(std::move(function));
    kernel.fingerprint = boost::hash_value(id);
    publish(command, kernel);
}

/// Tasks that are under way keep the entry that they have, so an entry never changes once a command has it.
void Registry::publish(Command& command, KernelEntry& kernel) {
    if (kernel.api) is_used_[*kernel.api] = true;
    kernel.other = command.kernel;
    if (kernel.other != nullptr) boost::hash_combine(kernel.fingerprint, kernel.other->fingerprint);
    command.kernel = &kernel;
}

Registry::Command& Registry::entry_without_kernel(std::int64_t id, Api api, std::string_view newcomer) {
    Command& command = entry(id);
    const KernelEntry* const latest = command.kernel;
    const KernelEntry* const earlier = latest == nullptr ? nullptr : latest->for_api(api);
    if (earlier == nullptr) return command;
    const std::string has = earlier->native != nullptr
                                ? "a native function"
                                : fmt::format("\"{}\" of {}", earlier->function, earlier->source->name);
    throw UsageError(
        fmt::format("command {} cannot take {}: it already has {} for {}", id, newcomer, has, name_of(api)));
}

KernelEntry& Registry::add_entry(KernelSource source, std::string_view function) {
    if (facts_of(source.api).is_cpp && function.find('<') != std::string_view::npos) source.instance = function;
    const auto known =
        static_cast<std::uint32_t>(std::find(sources_.begin(), sources_.end(), source) - sources_.begin());
    if (known == sources_.size()) sources_.push_back(std::move(source));
    kernels_.push_back({.index = static_cast<std::uint32_t>(kernels_.size()),
                        .program = KernelEntry::first_source + known,
                        .source = &sources_[known],
                        .function = std::string(function),
                        .api = sources_[known].api});
    return kernels_.back();
}

KernelEntry& Registry::add_entry(std::unique_ptr<NativeFunction> function) {
    KernelEntry& kernel = kernels_.emplace_back();
    kernel.index = static_cast<std::uint32_t>(kernels_.size() - 1);
    if (!function->backend.empty()) {
        kernel.api = api_named(function->backend);
        kernel.program = 1 + static_cast<std::uint32_t>(*kernel.api);
    }
    kernel.native = natives_.emplace_back(std::make_unique<ScopedNative>(std::move(function), surroundings_)).get();
    return kernel;
}

KernelEntry& Registry::add_own(std::string_view function, const std::string& text, Api api) {
    return add_entry(read_own_source(text, api), function);
}

/// Adds it for every back end.
const KernelEntry& Registry::add_own(std::string_view function, const std::function<std::string(Api)>& source_for) {
    const KernelEntry* kernel = &add_own(function, source_for(all_apis.front()), all_apis.front());
    for (const Api api : std::span(all_apis).subspan(1)) {
        KernelEntry& next = add_own(function, source_for(api), api);
        next.other = std::exchange(kernel, &next);
    }
    return *kernel;
}

const KernelEntry& Registry::fold(Fold fold, Scalar scalar) {
    std::atomic<const KernelEntry*>& kernel = folds_[static_cast<std::size_t>(fold)][static_cast<std::size_t>(scalar)];
    if (const KernelEntry* const known = kernel) return *known;
    const std::lock_guard lock(mutex_);
    if (kernel == nullptr)
        kernel = &add_own(fold_name(fold, scalar), [&](Api api) { return fold_source(fold, scalar, api); });
    return *kernel;
}

const KernelEntry& Registry::packer() {
    if (const KernelEntry* const kernel = packer_) return *kernel;
    const std::lock_guard lock(mutex_);
    if (packer_ == nullptr) packer_ = &add_own("pack", pack_source);
    return *packer_;
}

const KernelEntry& Registry::visitor(std::string_view backend,
                                     const std::function<std::unique_ptr<NativeFunction>()>& make) {
    const std::lock_guard lock(mutex_);
    const KernelEntry*& visitor = visitors_[backend];
    if (visitor == nullptr) visitor = &add_entry(make());
    return *visitor;
}

void Registry::add_copier(std::int64_t id, const char* name, const std::function<Function()>& make_function,
                          const std::function<std::string(Api)>& source_for) {
    Command& command = entry(id);
    const auto lacks_kernel = [&](Api api) {
        return is_used_[api] && (command.kernel == nullptr || command.kernel.load()->for_api(api) == nullptr);
    };
    if (command.function != nullptr && std::ranges::none_of(all_apis, lacks_kernel)) return;
    const std::lock_guard lock(mutex_);
    if (command.function == nullptr) command.function = &functions_.emplace_back(make_function());
    for (const Api api : all_apis) {
        if (!lacks_kernel(api)) continue;
        KernelEntry& kernel = add_own(name, source_for(api), api);
        kernel.is_copy = true;
        publish(command, kernel);
    }
}

void Registry::drop_functions() {
    functions_.clear();
    natives_.clear();
}

const Registry::Command& Registry::find_large(std::int64_t id) {
    const std::lock_guard lock(mutex_);
    const auto command = large_.find(id);
    return command == large_.end() ? unknown_ : command->second;
}

std::vector<const KernelEntry*> Registry::kernels() {
    const std::lock_guard lock(mutex_);
    std::vector<const KernelEntry*> all;
    const auto add = [&](const Command& command) {
        if (const KernelEntry* const kernel = command.kernel) all.push_back(kernel);
    };
    for (const Command& command : small_) add(command);
    for (const Command& command : own_) add(command);
    for (const auto& entry : large_) add(entry.second);
    return all;
}

} // namespace ceria::detail
