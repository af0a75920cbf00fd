#include "cuda/FusedEntry.h"

#include "gpu/FlatTable.h"
#include "ptx/ParameterLoad.h"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace ceria::detail {

namespace {

/// The bytes of parameters that every card allows a kernel.
constexpr std::size_t most_parameter_bytes = 4096;
constexpr std::size_t largest_block = 1024;

/// Lets the next launch of a graph start, and waits until the one before has ended. Outside a graph it does nothing.
constexpr const char* early_start = "griddepcontrol.launch_dependents;\ngriddepcontrol.wait;\n";

struct FusedForm {
    std::string symbol;
    /// Turns `%ceria__row` from the table's address into that of the block's row.
    std::string prologue;
    /// What stands for each register of the grid that no longer answers for one task.
    std::map<std::string, std::string, std::less<>> hidden;

    /// A register that is read whole, as in `mov.v4.u32 {a, b, c, d}, %ctaid`, cannot be replaced.
    [[nodiscard]] bool hides(std::string_view word) const {
        return hidden.contains(word) || word == "%ctaid" || word == "%nctaid";
    }
};

/// One task in each layer of the grid's third dimension.
FusedForm layered_form(const Signature& kernel) {
    return {layered_symbol(kernel.symbol),
            fmt::format("mov.u32 %ceria__word, %ctaid.z;\nmad.wide.u32 %ceria__row, %ceria__word, {}, %ceria__row;\n",
                        kernel.row_size),
            {{"%ctaid.z", "0"}, {"%nctaid.z", "1"}}};
}

/// One row of blocks, each of which finds its task and its place in the table that `gpu/FlatTable.h` describes.
FusedForm flat_form(const Signature& kernel) {
    FusedForm form{flat_symbol(kernel.symbol),
                   fmt::format(R"(.reg .b32 %ceria__group, %ceria__id<3>, %ceria__count<3>;
mov.u32 %ceria__word, %ctaid.x;
mad.wide.u32 %ceria__offset, %ceria__word, {}, %ceria__row;
ld.global.nc.v2.u32 {{%ceria__word, %ceria__group}}, [%ceria__offset];
mad.wide.u32 %ceria__row, %ceria__word, 1, %ceria__row;
)",
                               sizeof(FlatEntry)),
                   {}};
    for (std::size_t d = 0; d < 3; ++d) {
        const char axis = "xyz"[d];
        form.prologue += fmt::format(R"(bfe.u32 %ceria__id{0}, %ceria__group, {2}, {3};
ld.global.nc.u32 %ceria__count{0}, [%ceria__row+{4}];
mov.u32 %ceria__word, %ntid.{1};
div.u32 %ceria__count{0}, %ceria__count{0}, %ceria__word;
)",
                                     d, axis, d * FlatEntry::bits_a_dimension, FlatEntry::bits_a_dimension,
                                     offsetof(FlatRange, end) + d * sizeof(std::uint32_t));
        form.hidden[fmt::format("%ctaid.{}", axis)] = fmt::format("%ceria__id{}", d);
        form.hidden[fmt::format("%nctaid.{}", axis)] = fmt::format("%ceria__count{}", d);
    }
    form.prologue += fmt::format("add.u64 %ceria__row, %ceria__row, {};\n", sizeof(FlatRange));
    return form;
}

/// Whether code can learn its block's place in the grid by some way other than the two registers that fusion hides.
bool has_back_door(std::string_view code) {
    return std::ranges::any_of(ptx_words(code), [](std::string_view word) {
        // Unlike a register, an instruction or a directive, a name of the program's has no `%` or dot.
        const bool is_of_ptx = word.starts_with('%') || contains(word, ".");
        return (is_of_ptx && contains(word, "cluster")) || word.starts_with("%envreg") ||
               word.starts_with("cudaLaunchDevice") || word.starts_with("__cudaCDP") || word.starts_with("cudaCGGet");
    });
}

bool sees_launch(std::string_view code, const FusedForm& form) {
    return std::ranges::any_of(ptx_words(code), [&](std::string_view word) { return form.hides(word); });
}

/// The assembler may move a read-only load above the wait. So the early form has no such load, and in a fused form
/// every address depends on a plain load after the wait. Calls and variables would escape both cures.
bool may_start_early(const PtxModule& module, const PtxModule::Function& entry) {
    const auto is_variable = [&](const PtxModule::Variable& variable) {
        return variable.space == PtxModule::Space::global && contains(entry.body, variable.symbol);
    };
    const auto is_unsafe = [](const PtxStatement& statement) { return statement.is({"call", "griddepcontrol"}); };
    return architecture_of(module.setting(".target")) >= 90 && std::ranges::none_of(module.variables(), is_variable) &&
           std::ranges::none_of(ptx_statements(entry.body), is_unsafe);
}

std::string early_entry(const PtxModule::Function& entry) {
    const auto without_read_only = [](std::string_view word) {
        return word.starts_with("ld.") ? boost::replace_first_copy(std::string(word), ".nc.", ".") : std::string(word);
    };
    return fmt::format("\n.visible .entry {}{}{{\n{}{}}}\n", early_symbol(entry.symbol), entry.header, early_start,
                       with_words(entry.body, without_read_only));
}

std::string fused_statement(const PtxStatement& statement, const std::optional<ParameterLoad>& load,
                            const Signature& kernel, const FusedForm& form) {
    if (load && kernel.parameters[load->index].is_attached()) return statement.line();
    if (load && kernel.parameters[load->index].is_buffer()) {
        return fmt::format(
            "{0}ld.global{3}.u64 %ceria__offset, [%ceria__row+{1}];\nadd.u64 {2}, {2}, %ceria__offset;\n",
            statement.line(), load->row_offset, load->target, kernel.may_start_early ? "" : ".nc");
    }
    if (load)
        return fmt::format("ld.global.nc{} {}, [%ceria__row+{}];\n", load->suffixes, load->target, load->row_offset);
    if (!sees_launch(statement.text, form)) return statement.line();
    const auto stand_in = form.hidden.find(statement.operands.back());
    if (!statement.is({"mov"}) || !statement.opcode.ends_with("32") || stand_in == form.hidden.end())
        throw PtxObstacle{"its inline assembly reads the block's index"};
    return fmt::format("{} mov.u32 {}, {};\n", statement.guard, statement.operands.front(), stand_in->second);
}

std::string fused_entry(const PtxModule& module, const Signature& kernel, const FusedForm& form) {
    const PtxModule::Function& entry = module.find(kernel.symbol);
    const std::vector<PtxModule::Parameter> declared = entry.parameters();
    if (!contains(entry.header, ")")) throw PtxObstacle{"it has no list of parameters"};
    if (declared.size() != kernel.parameters.size() || kernel.row_size + sizeof(void*) > most_parameter_bytes)
        throw PtxObstacle{"its parameters leave no room for one more"};
    if (has_back_door(entry.header) || has_back_door(entry.body))
        throw PtxObstacle{"it uses clusters, the grid's group or launches of its own"};

    const std::vector<PtxStatement> statements = ptx_statements(entry.body);
    const auto is_call = [](const PtxStatement& statement) { return statement.is({"call"}); };
    const auto sees_grid = [&](const PtxModule::Function& helper) {
        return !helper.is_kernel && (sees_launch(helper.body, form) || has_back_door(helper.body));
    };
    if (std::ranges::any_of(statements, is_call) && std::ranges::any_of(module.functions(), sees_grid))
        throw PtxObstacle{"a function that is not inlined reads the grid's third dimension"};

    std::string body;
    for (const PtxStatement& statement : statements)
        body += fused_statement(statement, parameter_load(statement, declared, kernel), kernel, form);
    const std::size_t close = entry.header.find(')');
    return fmt::format(R"(
.visible .entry {}{}{} .param .u64 ceria__table{}{{
.reg .b64 %ceria__row, %ceria__offset;
.reg .b32 %ceria__word;
ld.param.u64 %ceria__row, [ceria__table];
cvta.to.global.u64 %ceria__row, %ceria__row;
{}{}{}}}
)",
                       form.symbol, entry.header.substr(0, close), declared.empty() ? "" : ",",
                       entry.header.substr(close), form.prologue, kernel.may_start_early ? early_start : "", body);
}

} // namespace

std::string layered_symbol(std::string_view symbol) {
    return fmt::format("ceria__layered_{}", symbol);
}

std::string flat_symbol(std::string_view symbol) {
    return fmt::format("ceria__flat_{}", symbol);
}

std::string early_symbol(std::string_view symbol) {
    return fmt::format("ceria__early_{}", symbol);
}

std::string fused_entries(const PtxModule& module, Signature& kernel) {
    std::string entries;
    try {
        const PtxModule::Function& entry = module.find(kernel.symbol);
        kernel.may_start_early = may_start_early(module, entry);
        entries = fused_entry(module, kernel, layered_form(kernel));
        kernel.is_rewritten = true;
        if (kernel.may_start_early) entries += early_entry(entry);
        entries += fused_entry(module, kernel, flat_form(kernel));
        // The driver gives the true limit, once it has loaded the module.
        kernel.max_flat_group_size = largest_block;
    } catch (const PtxObstacle& obstacle) {
        if (!kernel.is_rewritten) kernel.why_not_fused = obstacle.cause;
    }
    kernel.may_start_early = kernel.may_start_early && kernel.is_rewritten;
    return entries;
}

} // namespace ceria::detail
