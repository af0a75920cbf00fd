#include "api/Registry.h"

#include "cpu/Execution.h"
#include "schedule/FoldWriter.h"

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
    explicit ScopedNative(std::unique_ptr<NativeFunction> function)
        : NativeFunction(function->backend, function->parameters), function_(std::move(function)) {}

    void call(const void* queue, std::span<const NativeArgument> arguments) override {
        const NativeScope scope;
        function_->call(queue, arguments);
    }

private:
    std::unique_ptr<NativeFunction> function_;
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
    Command& command = entry_without_kernel(id, fmt::format("kernel \"{}\"", function));
    KernelEntry& kernel = add_entry(std::move(source), function);
    kernel.fingerprint = boost::hash_value(std::tie(id, kernel.function, kernel.source->text, kernel.source->options));
    command.kernel = &kernel;
}

void Registry::add_native(std::int64_t id, std::unique_ptr<NativeFunction> function) {
    const std::lock_guard lock(mutex_);
    Command& command = entry_without_kernel(id, "a native function");
    KernelEntry& kernel = add_entry(std::move(function));
    kernel.fingerprint = boost::hash_value(id);
    command.kernel = &kernel;
}

Registry::Command& Registry::entry_without_kernel(std::int64_t id, std::string_view newcomer) {
    Command& command = entry(id);
    const KernelEntry* const earlier = command.kernel;
    if (earlier == nullptr) return command;
    const std::string has = earlier->native != nullptr
                                ? "a native function"
                                : fmt::format("\"{}\" of {}", earlier->function, earlier->source->name);
    throw UsageError(fmt::format("command {} cannot take {}: it already has {}", id, newcomer, has));
}

KernelEntry& Registry::add_entry(KernelSource source, std::string_view function) {
    const auto known =
        static_cast<std::uint32_t>(std::find(sources_.begin(), sources_.end(), source) - sources_.begin());
    if (known == sources_.size()) sources_.push_back(std::move(source));
    kernels_.push_back(
        {static_cast<std::uint32_t>(kernels_.size()), known + 1, &sources_[known], std::string(function)});
    return kernels_.back();
}

KernelEntry& Registry::add_entry(std::unique_ptr<NativeFunction> function) {
    KernelEntry& kernel = kernels_.emplace_back();
    kernel.index = static_cast<std::uint32_t>(kernels_.size() - 1);
    kernel.native = natives_.emplace_back(std::make_unique<ScopedNative>(std::move(function))).get();
    return kernel;
}

const KernelEntry& Registry::fold(Fold fold, Scalar scalar) {
    const std::lock_guard lock(mutex_);
    const KernelEntry*& kernel = folds_[{fold, scalar}];
    if (kernel == nullptr) {
        const FoldSource source(fold, scalar);
        kernel = &add_entry(read_kernel_text(source.text, {}, {}), source.name);
    }
    return *kernel;
}

const KernelEntry& Registry::visitor(const std::function<std::unique_ptr<NativeFunction>()>& make) {
    const std::lock_guard lock(mutex_);
    if (visitor_ == nullptr) visitor_ = &add_entry(make());
    return *visitor_;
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
    for (const KernelEntry& kernel : kernels_) {
        if (kernel.source != nullptr) all.push_back(&kernel);
    }
    return all;
}

} // namespace ceria::detail
