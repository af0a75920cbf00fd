#pragma once

#include "program/Outline.h"
#include "program/Prelude.h"
#include "program/Signature.h"
#include "program/Tokens.h"

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Gives kernels the forms that `Signature` describes, by editing their headers in place.
///
/// It reads tokens and not the preprocessed program, so the compiler has the last word: the result may fail to build,
/// and a kernel is in the new form only if its parameters then are `rewritten_parameter_names`.
class Rewriter {
public:
    /// `tokens` are those of `text`. Both outlive the rewriter. `shares_memory` is whether the device shares the host's
    /// memory, and so may be given addresses as offsets from a null base.
    Rewriter(std::string_view text, const Tokens& tokens, bool shares_memory);

    /// What speaks against rewriting the kernel, for the user. Empty if its header is in plain sight and nothing is
    /// known to. It needs the names and address spaces of the parameters, but not their types' sizes.
    [[nodiscard]] std::string obstacle(const Signature& kernel) const;

    /// False if the flat form is sure not to build, since a function that it cannot see asks for its place.
    [[nodiscard]] bool may_be_flat() const;
    /// For `Signature::ignores_groups`.
    [[nodiscard]] bool ignores_groups(const Signature& kernel) const;
    /// Whether it may have a strand entry, which calls it in a loop with a barrier.
    [[nodiscard]] bool may_be_stranded(const Signature& kernel) const;

    /// The whole source with these kernels, none of which has an `obstacle`, in the new form. Its other kernels are not
    /// to be launched.
    [[nodiscard]] std::string rewrite(std::span<const Signature> kernels, Launches launches) const;
    /// The same for lone and layered launches, with a strand entry for each kernel that `may_be_stranded`.
    [[nodiscard]] std::string rewrite_with_strands(std::span<const Signature> kernels) const;

private:
    /// Offsets in the text of one definition or prototype of a kernel.
    struct Definition {
        std::size_t parameters_begin;
        std::size_t parameters_end;
        std::optional<std::size_t> brace; ///< The index of the token that opens its body.
    };

    /// Those of every branch, or what keeps them from being edited.
    struct Definitions {
        std::vector<Definition> all;
        std::string obstacle;
    };

    struct Edit {
        std::size_t end;
        std::string text;
    };
    /// By where they begin. Of two that begin at one place, the one made first comes first, and may cover the other.
    using Edits = std::multimap<std::size_t, Edit>;

    [[nodiscard]] Definitions definitions_of(std::string_view name) const;
    void pass_place_to_helpers(std::span<const Signature> kernels, Edits& edits) const;

    std::string_view text_;
    const Tokens& tokens_;
    bool shares_memory_;
    /// How the source takes the names that the rewrite depends on into its own hands, if it does.
    std::string meddling_;
    Outline outline_;
    std::set<std::string_view> see_groups_;
    std::set<std::string_view> have_loops_;
};

/// Whether the kernel has a parameter in this address space.
[[nodiscard]] bool takes(const Signature& kernel, AddressSpace space);

/// Sets the row offsets, size and alignment from the parameters' types, as the rewritten kernel computes them.
void lay_out_row(Signature& kernel);

[[nodiscard]] std::string strand_name(const Signature& kernel);

[[nodiscard]] std::vector<std::string> rewritten_parameter_names(const Signature& kernel);

/// What the rewritten form's parameters take of the device's limit. Types of unknown size count as nothing.
[[nodiscard]] std::size_t rewritten_parameter_bytes(const Signature& kernel);

} // namespace ceria::detail
