#pragma once

// Reads PTX as NVIDIA's compilers write it, for CUDA and for OpenCL. By then templates, macros and most helpers are
// gone, so a rewrite needs to know nothing of either language.

#include "ptx/Statement.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// The architecture that a module is for, such as `sm_90a`.
std::string target_of(std::string_view ptx);
/// The number in such a target.
int architecture_of(std::string_view target);
/// Whether a card can run PTX for that target. One with a letter, such as `sm_90a`, is taken to suit no later card.
bool runs_on(std::string_view target, int architecture);
/// What to assemble PTX of that target for: the card's own architecture if it can run it, and else the same target.
std::string binary_target(std::string_view target, int architecture);

class PtxModule {
public:
    struct Parameter {
        std::string_view name;
        std::size_t alignment = 1;  ///< If it states one, as a struct does.
        std::string_view type = {}; ///< Such as `.u32`.
        std::size_t count = 1;      ///< A struct is an array of `.b8`.
        bool is_pointer = false;    ///< It says so, which a pointer need not.
    };

    /// A kernel or a function that the module defines.
    struct Function {
        std::string_view symbol;
        std::string_view header; ///< From the bracket before its parameters up to its body.
        std::string_view body;   ///< Without its braces.
        bool is_kernel = false;
        std::string_view result = {}; ///< The declaration of the parameter that it returns through, in its brackets.

        [[nodiscard]] std::vector<Parameter> parameters() const;
        [[nodiscard]] std::string_view result_name() const;
    };

    enum class Space : std::uint8_t { constant, global, shared };

    /// A variable outside all functions.
    struct Variable {
        std::string_view symbol;
        Space space;
        std::string_view initialiser; ///< Empty if it has none, or one of zeros alone.
        std::string_view declaration; ///< All of it, but for the semicolon.
    };

    explicit PtxModule(std::string_view ptx);
    PtxModule(const PtxModule&) = delete;
    PtxModule& operator=(const PtxModule&) = delete;

    /// What follows a directive such as `.version` at the start of the module, to the end of its line.
    [[nodiscard]] std::string_view setting(std::string_view directive) const;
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

private:
    std::string text_; ///< Without comments.
    std::vector<Function> functions_;
    std::vector<Variable> variables_;
    std::vector<std::string_view> dynamic_arrays_;
};

} // namespace ceria::detail
