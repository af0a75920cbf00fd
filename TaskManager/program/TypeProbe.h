#pragma once

#include "program/Tokens.h"

#include <ceria/detail/Type.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Types by the names that a source gives them.
using TypeTable = std::map<std::string, Type, std::less<>>;

/// Whether generated code can use the name that a driver reports for a type: `real` or `struct Body`, but not
/// `float (*)[4]` or an unnamed struct.
[[nodiscard]] bool can_spell(std::string_view type_name);

/// A kernel that asks the compiler what typedefs, structs and enums are, since argument info gives only their names.
/// It takes one buffer of `answer_count()` `uint`s and runs as one work item.
class TypeProbe {
public:
    static constexpr const char* kernel_name = "ceria__probe";

    /// Each name is one that `can_spell`.
    explicit TypeProbe(std::span<const std::string> type_names) : names_(type_names.begin(), type_names.end()) {}

    /// The text to append to the source that has these tokens. It does not build if a type is incomplete.
    [[nodiscard]] std::string text(const Tokens& source) const;

    [[nodiscard]] std::size_t answer_count() const;

    /// The types that the kernel's answers describe. A sampler under another name is left out.
    [[nodiscard]] TypeTable read(std::span<const std::uint32_t> answers) const;

private:
    std::vector<std::string> names_;
};

} // namespace ceria::detail
