#include "program/TypeProbe.h"

#include "program/BuiltInTypes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ceria::detail {
namespace {

/// Size, alignment and kind.
constexpr std::size_t answers_per_type = 3;

// A kind is a `Scalar` and these flags.
constexpr std::uint32_t many_flag = 0x100;
constexpr std::uint32_t sampler_flag = 0x200;
constexpr std::uint32_t padded_flag = 0x400;

/// A line of a sum that is the type's kind. It adds `kind` if the type is `candidate`.
std::string term(std::string_view type, std::string_view candidate, std::uint32_t kind) {
    return fmt::format("+ __builtin_types_compatible_p({}, {}) * {}\n", type, candidate, kind);
}

std::string terms_for(std::string_view type, const BuiltInScalar& element) {
    const auto kind = static_cast<std::uint32_t>(element.scalar);
    std::string vectors;
    for (const std::uint32_t width : vector_widths) {
        vectors +=
            term(type, fmt::format("{}{}", element.name, width), kind | many_flag | (width == 3 ? padded_flag : 0));
    }
    const std::string scalar = term(type, element.name, kind);
    const std::string array = term(type, fmt::format("{}[]", element.name), kind | many_flag);
    if (element.scalar == Scalar::f16) return fmt::format("{}#ifdef cl_khr_fp16\n{}{}#endif\n", scalar, array, vectors);
    if (element.scalar == Scalar::f64) return fmt::format("#ifdef cl_khr_fp64\n{}{}{}#endif\n", scalar, array, vectors);
    return scalar + array + vectors;
}

/// Undefines the source's macros that would change the meaning of `probe`, such as `#define float double`.
std::string shield(std::string_view probe, const Tokens& source) {
    std::set<std::string_view> macros;
    for (std::size_t i = 0; i < source.size(); ++i) {
        if (source.directive_at(i) == "define") macros.insert(source[i + 2].text);
    }
    std::string lines;
    for (const Token& token : Tokens(probe)) {
        if (!token.in_directive && macros.erase(token.text) != 0) lines += fmt::format("#undef {}\n", token.text);
    }
    return lines;
}

} // namespace

bool can_spell(std::string_view type_name) {
    for (const std::string_view tag : {"struct ", "union ", "enum "}) {
        if (type_name.starts_with(tag)) return is_identifier(type_name.substr(tag.size()));
    }
    return is_identifier(type_name);
}

std::string TypeProbe::text(const Tokens& source) const {
    // Compilers restrict where these two may be named, so a source that lacks them is not put at risk.
    const bool has_half = std::ranges::any_of(
        source, [](const Token& token) { return built_in_type(token.text).value_or(Type{}).scalar == Scalar::f16; });
    const bool has_sampler = std::ranges::count(source, "sampler_t", &Token::text) != 0;

    std::string probe;
    for (const std::string_view extension : {"cl_khr_fp16", "cl_khr_fp64"}) {
        probe += fmt::format("#ifdef {0}\n#pragma OPENCL EXTENSION {0} : enable\n#endif\n", extension);
    }
    probe += fmt::format("__kernel void {}(__global unsigned* ceria__answer) {{\n", kernel_name);
    for (const std::string& type : names_) {
        probe += fmt::format("*ceria__answer++ = sizeof({0});\n*ceria__answer++ = __alignof__({0});\n", type);
        probe += "*ceria__answer++ = 0\n";
        for (const BuiltInScalar& element : built_in_scalars) {
            if (element.scalar != Scalar::f16 || has_half) probe += terms_for(type, element);
        }
        probe += term(type, "signed char", static_cast<std::uint32_t>(Scalar::i8));
        probe += term(type, "bool", static_cast<std::uint32_t>(Scalar::boolean));
        if (has_sampler) probe += term(type, "sampler_t", sampler_flag);
        probe += ";\n";
    }
    probe += "}\n";
    return "\n" + shield(probe, source) + probe;
}

std::size_t TypeProbe::answer_count() const {
    return names_.size() * answers_per_type;
}

TypeTable TypeProbe::read(std::span<const std::uint32_t> answers) const {
    TypeTable types;
    for (std::size_t i = 0; i < names_.size(); ++i) {
        const auto answer = answers.subspan(i * answers_per_type, answers_per_type);
        const std::uint32_t kind = answer[2];
        if ((kind & sampler_flag) != 0) continue;
        const auto scalar = static_cast<Scalar>(kind % many_flag);
        const bool is_number = scalar != Scalar::none && (kind & many_flag) == 0;
        types[names_[i]] = {scalar, is_number, true, (kind & padded_flag) != 0, std::max(answer[1], 1U), answer[0], {}};
    }
    return types;
}

} // namespace ceria::detail
