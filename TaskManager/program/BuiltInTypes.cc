#include "program/BuiltInTypes.h"

#include <bit>
#include <string>

namespace ceria::detail {

std::optional<Type> built_in_type(std::string_view name) {
    if (name == "void") return Type{};
    for (const BuiltInScalar& element : built_in_scalars) {
        if (!name.starts_with(element.name)) continue;
        const std::string_view suffix = name.substr(element.name.size());
        if (suffix.empty()) return Type{element.scalar, true, true, false, element.size, element.size, {}};
        for (const std::uint32_t width : vector_widths) {
            const std::uint32_t size = element.size * std::bit_ceil(width);
            if (suffix == std::to_string(width)) return Type{element.scalar, false, true, width == 3, size, size, {}};
        }
    }
    return std::nullopt;
}

} // namespace ceria::detail
