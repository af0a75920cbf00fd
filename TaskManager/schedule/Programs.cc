#include "schedule/Programs.h"

#include "program/Rewriter.h"

#include <fmt/core.h>

#include <utility>

namespace ceria::detail {

namespace {

/// So that its arguments are checked, converted and laid out as a kernel's are.
Signature signature_of(const NativeFunction& function) {
    Signature signature;
    signature.name = "function";
    signature.max_group_size = 1;
    for (const NativeParameter& given : function.parameters) {
        KernelParameter& parameter = signature.parameters.emplace_back();
        parameter.space = given.is_range ? AddressSpace::global : AddressSpace::value;
        parameter.is_const = !given.writes;
        parameter.type = *given.type;
        parameter.data_alignment = widest_alignment;
        parameter.declaration = given.is_range
                                    ? fmt::format("range of {}{}", given.writes ? "" : "const ", given.type->name)
                                    : std::string(given.type->name);
    }
    lay_out_row(signature);
    return signature;
}

} // namespace

bool Programs::is_ready(const KernelEntry& kernel) {
    if (kernel.program >= states_.size()) states_.resize(kernel.program + 1);
    State& state = states_[kernel.program];
    if (state.setback.error) std::rethrow_exception(state.setback.error);
    if (!std::exchange(state.is_requested, true)) dispatcher_.build(device_, kernel);
    return state.is_ready;
}

Binder* Programs::binder_for(const KernelEntry& kernel) {
    return kernel.index < binders_.size() && binders_[kernel.index] ? binders_[kernel.index].get()
                                                                    : make_binder(kernel);
}

Binder* Programs::make_binder(const KernelEntry& kernel) {
    if (!is_ready(kernel)) return nullptr;
    if (kernel.index >= binders_.size()) binders_.resize(kernel.index + 1);
    std::unique_ptr<Binder>& binder = binders_[kernel.index];

    const State& state = states_[kernel.program];
    if (kernel.native == nullptr) {
        binder =
            std::make_unique<Binder>(state.program->kernel(kernel.function, *kernel.source), state.limits, budget_);
    } else {
        Kernel& native = natives_.emplace_back();
        native.signature = signature_of(*kernel.native);
        native.native = kernel.native;
        native.api = kernel.api;
        native.origin = "the native function";
        binder = std::make_unique<Binder>(native, state.limits, budget_);
    }
    return binder.get();
}

bool Programs::retry(const KernelEntry& kernel, const Task& task, Setback::Need need) {
    if (kernel.program >= states_.size() || !states_[kernel.program].setback.is_worth_a_retry(task.node.serial, need))
        return false;
    states_[kernel.program] = {};
    return true;
}

std::vector<Task*> Programs::built(const Build& build, std::uint64_t budget, std::uint64_t next_serial) {
    budget_ = budget;
    State& state = states_[build.program_index];
    state.is_ready = true;
    if (build.limits) state.limits = *build.limits;
    state.program = build.program;
    state.setback = {build.error, next_serial};
    return std::exchange(state.waiters, {});
}

std::vector<Task*> Programs::take_waiting() {
    std::vector<Task*> tasks;
    for (State& state : states_) {
        for (Task* task : std::exchange(state.waiters, {})) tasks.push_back(task);
    }
    return tasks;
}

std::size_t Programs::waiting() const {
    std::size_t tasks = 0;
    for (const State& state : states_) tasks += state.waiters.size();
    return tasks;
}

} // namespace ceria::detail
