#include "ptx/ParameterLoad.h"

#include <algorithm>

namespace ceria::detail {

std::optional<ParameterLoad> parameter_load(const PtxStatement& statement,
                                            std::span<const PtxModule::Parameter> declared, const Signature& kernel) {
    constexpr std::string_view load = "ld.param";
    const std::vector<std::string_view> words = ptx_words(statement.text);
    const auto named = std::ranges::find_first_of(declared, words, {}, &PtxModule::Parameter::name);
    if (named == declared.end()) return std::nullopt;

    const std::string_view address = statement.operands.size() == 2 ? statement.operands[1] : "";
    const std::vector<std::string_view> terms = ptx_words(address);
    const bool has_offset = terms.size() == 2 && terms[1] == std::to_string(number_in(terms[1]));
    if (!statement.opcode.starts_with("ld.param.") || !statement.guard.empty() || !address.starts_with('[') ||
        contains(address, "-") || (terms.size() != 1 && !has_offset))
        throw PtxObstacle{"it takes the address of a parameter"};

    const auto index = static_cast<std::size_t>(named - declared.begin());
    const KernelParameter& parameter = kernel.parameters[index];
    if (parameter.space != AddressSpace::value) {
        if (!statement.opcode.ends_with("64") || has_offset) throw PtxObstacle{"it reads a part of a pointer"};
    } else if (named->alignment > parameter.type.alignment) {
        throw PtxObstacle{"a parameter is passed over-aligned"};
    }
    return ParameterLoad{index, parameter.row_offset + (has_offset ? number_in(terms[1]) : 0),
                         statement.opcode.substr(load.size()), statement.operands[0]};
}

} // namespace ceria::detail
