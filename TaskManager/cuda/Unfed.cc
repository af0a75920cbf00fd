#include "cuda/Unfed.h"

#include "cuda/AddressFlow.h"
#include "cuda/Initialisers.h"
#include "cuda/KernelSymbol.h"
#include "program/HeldPointers.h"

#include <fmt/core.h>

#include <optional>
#include <set>
#include <string>

namespace ceria::detail {

namespace {

/// The name that the source gives a variable. Empty for one that the compiler made, or that is a function's own.
std::string variable_name_of(std::string_view symbol) {
    if (symbol.starts_with("_ZZ") || symbol.starts_with("_ZG") || symbol.starts_with("_ZT") || contains(symbol, "$"))
        return {};
    const std::string name = source_spelling(symbol);
    return name.starts_with("__") ? "" : name;
}

/// `b` for `a::b<int>`.
std::string_view unqualified(std::string_view name) {
    name = name.substr(0, name.find('<'));
    return name.substr(name.rfind(':') + 1);
}

/// Finds the variables of a module that hold zeros only because nothing can set them.
class UnsetVariables {
public:
    UnsetVariables(const PtxModule& module, std::string_view source) : module_(module), source_(source) {}

    /// Why a kernel that reads these variables cannot run. Empty if all of them are set.
    std::string cause_among(const std::set<std::string_view>& read) {
        for (const PtxModule::Variable& variable : module_.variables()) {
            if (variable.space == PtxModule::Space::shared || !variable.initialiser.empty()) continue;
            const std::string name = read.contains(variable.symbol) ? variable_name_of(variable.symbol) : "";
            if (name.empty() || has_initialiser(unqualified(name))) continue;
            const bool is_constant = variable.space == PtxModule::Space::constant;
            if (!is_constant && is_written(variable.symbol)) continue;
            return fmt::format("it reads the {} variable `{}`, which {} can set: pass its value as an argument, or "
                               "give it an initialiser",
                               is_constant ? "__constant__" : "__device__", name,
                               is_constant ? "no task" : "no task and no kernel of its file");
        }
        return {};
    }

private:
    bool has_initialiser(std::string_view name) {
        if (!initialised_) initialised_ = initialised_names(source_);
        return initialised_->contains(name);
    }

    bool is_written(std::string_view symbol) {
        if (!written_) {
            written_.emplace();
            for (const std::string& kernel : module_.kernel_symbols())
                written_->merge(memory_use_of(module_, kernel, {}).written);
        }
        return written_->contains(symbol);
    }

    const PtxModule& module_;
    std::string_view source_;
    // Most sources need neither, so each is worked out when it is first asked for.
    std::optional<std::set<std::string, std::less<>>> initialised_;
    std::optional<std::set<std::string_view>> written_;
};

} // namespace

void refuse_unfed(std::span<Signature> kernels, const PtxModule& module, std::string_view source) {
    UnsetVariables unset(module, source);
    for (Signature& kernel : kernels) {
        if (!kernel.why_not_run.empty()) continue;
        const MemoryUse use = memory_use_of(module, kernel.symbol, kernel.parameters);
        if (!use.texture_holders.empty()) {
            kernel.why_not_run = name_parameters(kernel, use.texture_holders) +
                                 " is or holds a texture or surface object, which Ceria cannot pass: take a pointer to "
                                 "the elements";
        } else if (!use.pointer_holders.empty()) {
            kernel.why_not_run = holds_pointers(kernel, use.pointer_holders);
        } else {
            kernel.why_not_run = unset.cause_among(use.read);
        }
    }
}

} // namespace ceria::detail
