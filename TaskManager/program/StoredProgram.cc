#include "program/StoredProgram.h"

#include "program/Digest.h"

#include <nlohmann/json.hpp>

namespace ceria::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Type, scalar, is_number, is_plain, may_be_padded, alignment, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelParameter, name, type_name, declaration, space, is_const, is_volatile,
                                   is_restrict, type, data_alignment, row_offset, image_kind, is_surface)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelVariable, name, symbol, bytes, scalar, is_constant, is_unset, is_needed,
                                   row_offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MergePart, id, version, target, declarations, code, shared_bytes, stack_bytes, sync,
                                   is_heavy, reads_group_count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Signature, name, symbol, parameters, variables, has_attachments, row_size,
                                   row_alignment, is_rewritten, max_flat_group_size, max_strand_group_size,
                                   ignores_groups, why_not_fused, why_not_run, required_local, max_group_size,
                                   max_rewritten_group_size, local_bytes, may_await_groups, shares_variables,
                                   may_start_early, part, why_not_merged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuildInputs, files, variables)

std::string program_key(const KernelSource& source, const std::vector<std::string>& target) {
    std::string key;
    nlohmann::json::to_cbor({stored_program_version, target, source.options, source.instance, source.text}, key);
    for (const std::string& build : source.embedded_builds) key += digest(build);
    return key;
}

std::string encode(const StoredProgram& program) {
    const nlohmann::json json{{"original", nlohmann::json::binary(program.original)},
                              {"rewritten", nlohmann::json::binary(program.rewritten)},
                              {"flat", nlohmann::json::binary(program.flat)},
                              {"kernels", program.kernels},
                              {"inputs", program.inputs}};
    std::string bytes;
    nlohmann::json::to_cbor(json, bytes);
    return bytes;
}

std::optional<StoredProgram> decode_program(std::string_view bytes) {
    try {
        const auto json = nlohmann::json::from_cbor(bytes);
        const auto inputs = json.at("inputs").get<BuildInputs>();
        if (!inputs.are_unchanged()) return std::nullopt;
        return StoredProgram{json.at("original").get_binary(), json.at("rewritten").get_binary(),
                             json.at("flat").get_binary(), json.at("kernels").get<std::vector<Signature>>(), inputs};
    } catch (const nlohmann::json::exception&) {
        return std::nullopt;
    }
}

} // namespace ceria::detail
