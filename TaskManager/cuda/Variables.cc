#include "cuda/Variables.h"

#include "cuda/AddressFlow.h"
#include "cuda/Initialisers.h"
#include "cuda/KernelSymbol.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>

namespace ceria::detail {

namespace {

/// The name that the source gives a variable. Empty for one that the compiler made, that is a function's own, or that
/// is one of the toolkit's many function objects.
std::string variable_name_of(std::string_view symbol) {
    if (symbol.starts_with("_ZZ") || symbol.starts_with("_ZG") || symbol.starts_with("_ZT") || contains(symbol, "$"))
        return {};
    const std::string name = source_spelling(symbol);
    const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
    return std::ranges::any_of(std::array{"__", "ceria__", "cuda::", "cub::", "thrust::"}, starts) ? "" : name;
}

/// `b` for `a::b<int>`.
std::string_view unqualified(std::string_view name) {
    name = name.substr(0, name.find('<'));
    return name.substr(name.rfind(':') + 1);
}

/// Fills in its size and its scalar from a declaration such as `.const .align 4 .b8 table[64]`.
void read_layout(std::string_view declaration, KernelVariable& variable) {
    declaration = declaration.substr(0, declaration.find('='));
    std::size_t count = 1;
    for (std::size_t at = 0; (at = declaration.find('[', at)) != std::string_view::npos;)
        count *= number_in(trimmed(declaration.substr(++at)));
    for (const std::string_view word : ptx_words(declaration)) {
        const std::size_t number = word.size() > 2 && word.front() == '.' ? number_in(word.substr(2)) : 0;
        if (number == 0) continue;
        if (word[1] == 'v') {
            count *= number;
            continue;
        }
        variable.bytes = count * number / 8;
        if (count != 1 || word[1] == 'b' || word == ".f16") continue;
        variable.scalar = word[1] != 'f' ? Scalar::i64 : number == 32 ? Scalar::f32 : Scalar::f64;
    }
}

/// Finds the variables of a module that hold zeros only because nothing in it sets them.
class UnsetVariables {
public:
    UnsetVariables(const PtxModule& module, std::string_view source) : module_(module), source_(source) {}

    bool has(const PtxModule::Variable& variable, std::string_view name) {
        return variable.initialiser.empty() && !has_initialiser(unqualified(name)) &&
               (variable.space == PtxModule::Space::constant || !is_written(variable.symbol));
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

std::vector<KernelVariable> variables_of(const PtxModule& module, std::string_view source) {
    UnsetVariables unset(module, source);
    std::vector<KernelVariable> variables;
    for (const PtxModule::Variable& declared : module.variables()) {
        std::string name = declared.space == PtxModule::Space::shared ? "" : variable_name_of(declared.symbol);
        if (name.empty()) continue;
        KernelVariable& variable = variables.emplace_back();
        variable.is_constant = declared.space == PtxModule::Space::constant;
        variable.is_unset = unset.has(declared, name);
        variable.name = std::move(name);
        variable.symbol = declared.symbol;
        read_layout(declared.declaration, variable);
    }
    return variables;
}

} // namespace ceria::detail
