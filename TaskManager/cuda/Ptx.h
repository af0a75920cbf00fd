#pragma once

// Reads and rewrites PTX as NVRTC writes it. By then templates, macros and helpers are gone, so fusion needs to know
// nothing of C++.

#include "program/Signature.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// Names, numbers, directives and instructions with their suffixes.
std::vector<std::string_view> ptx_words(std::string_view text);

/// The architecture that a module is for, such as `sm_90a`.
std::string target_of(std::string_view ptx);

/// The symbol of a kernel's fused form.
std::string fused_symbol(std::string_view symbol);

class PtxModule {
public:
    /// A kernel or a function that the module defines.
    struct Function {
        std::string_view symbol;
        std::string_view header; ///< From the bracket before its parameters up to its body.
        std::string_view body;   ///< Without its braces.
        bool is_kernel = false;
        std::string_view result = {}; ///< The name of the parameter that it returns through, if any.

        [[nodiscard]] std::vector<std::string_view> parameter_names() const;
    };

    enum class Space : std::uint8_t { constant, global, shared };

    /// A variable outside all functions.
    struct Variable {
        std::string_view symbol;
        Space space;
        std::string_view initialiser; ///< Empty if it has none, or one of zeros alone.
    };

    explicit PtxModule(std::string_view ptx);
    PtxModule(const PtxModule&) = delete;
    PtxModule& operator=(const PtxModule&) = delete;

    [[nodiscard]] std::vector<std::string> kernel_symbols() const;
    [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }
    [[nodiscard]] const std::vector<Variable>& variables() const { return variables_; }
    /// Throws `BuildError` if the module does not define it.
    [[nodiscard]] const Function& find(std::string_view symbol) const;

    // These take the symbol of one of its kernels.

    [[nodiscard]] std::size_t parameter_count(std::string_view symbol) const;
    /// Whether the kernel's own body names an `extern __shared__` array.
    [[nodiscard]] bool uses_dynamic_shared_memory(std::string_view symbol) const;
    /// The block size that it demands, or zeros.
    [[nodiscard]] std::array<std::size_t, 3> required_block(std::string_view symbol) const;
    /// The alignment that it may assume of a pointer, whatever that points to.
    [[nodiscard]] std::uint32_t widest_access(std::string_view symbol) const;

    /// A second entry, to be appended to the module, that runs one task in each layer of the grid's third dimension.
    /// It takes the kernel's parameters, where each pointer is the base that its offset counts from, and then the
    /// address of the tasks' rows. If the rewrite is not sure to be right, this sets `why_not_fused` and gives nothing.
    [[nodiscard]] std::optional<std::string> fuse_entry(Signature& kernel) const;

private:
    std::string text_; ///< Without comments.
    std::vector<Function> functions_;
    std::vector<Variable> variables_;
    std::vector<std::string_view> dynamic_arrays_;
};

} // namespace ceria::detail
