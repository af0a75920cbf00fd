// Rewrites a kernel as a case of the merged entry. `MergedEntry.cc` declares all the names here that have `ceria__`.

#include "ptx/Part.h"

#include "program/MergedLayout.h"
#include "ptx/Conduct.h"
#include "ptx/ParameterLoad.h"
#include "support/Bytes.h"

#include <boost/algorithm/string/replace.hpp>
#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace ceria::detail {

namespace {

/// A longer kernel gains little from a cheaper launch, and would make every merged build slow.
constexpr std::size_t most_part_bytes = 256 * KiB;
/// The light entry has 64 registers a thread and the heavy one 255, and each needs some for itself.
constexpr std::size_t most_light_registers = 48;
constexpr std::size_t most_heavy_registers = 200;

/// Registers that tell a thread nothing of its launch.
bool is_harmless_register(std::string_view word) {
    constexpr std::array starts{"%lane", "%clock", "%globaltimer", "%smid", "%nsmid", "%warpid", "%nwarpid"};
    return std::ranges::any_of(starts, [&](const char* start) { return word.starts_with(start); });
}

/// What stands for each register that tells a thread its place. NVIDIA's OpenCL has the first group's id in `%envreg0`
/// to 2, the offset in 3 to 5, the count of groups in 6 to 8, and the dimensions in 9.
std::map<std::string, std::string, std::less<>> places_of_task(bool is_opencl) {
    std::map<std::string, std::string, std::less<>> places;
    for (int d = 0; d < 3; ++d) {
        for (const char* name : {"tid", "ntid", "ctaid", "nctaid"})
            places[fmt::format("%{}.{}", name, "xyz"[d])] = fmt::format("%ceria__{}{}", name, d);
        if (!is_opencl) continue;
        places[fmt::format("%envreg{}", d)] = "0";
        places[fmt::format("%envreg{}", 3 + d)] = fmt::format("%ceria__offset{}", d);
        places[fmt::format("%envreg{}", 6 + d)] = fmt::format("%ceria__nctaid{}", d);
        places["%envreg9"] = "%ceria__dimensions";
    }
    return places;
}

const PtxModule::Function& entry_of(const PtxModule& module, const Signature& kernel) {
    return module.find(kernel.symbol.empty() ? kernel.name : kernel.symbol);
}

bool may_await_groups(const PtxModule& module, const PtxModule::Function& entry) {
    const auto polls = [](const PtxModule::Function& helper) {
        return !helper.is_kernel && Conduct(ptx_statements(helper.body)).polls();
    };
    const auto is_call = [](const PtxStatement& statement) { return statement.is({"call"}); };
    try {
        const std::vector<PtxStatement> statements = ptx_statements(entry.body);
        return Conduct(statements).polls_in_a_loop() ||
               (std::ranges::any_of(statements, is_call) && std::ranges::any_of(module.functions(), polls));
    } catch (const PtxObstacle&) {
        return true;
    }
}

/// Strings and the tables of NVIDIA's mathematical functions are only read.
bool may_use_variables(const PtxModule& module, const PtxModule::Function& entry) {
    return std::ranges::any_of(module.variables(), [&](const PtxModule::Variable& variable) {
        const auto names_it = [&](const PtxModule::Function& function) {
            return (&function == &entry || !function.is_kernel) && contains(function.body, variable.symbol);
        };
        return variable.space == PtxModule::Space::global && !variable.symbol.starts_with("__cudart_") &&
               !variable.symbol.starts_with("$str") && std::ranges::any_of(module.functions(), names_it);
    });
}

class PartWriter {
public:
    PartWriter(const PtxModule& module, const Signature& kernel)
        : module_(module), kernel_(kernel), entry_(entry_of(module, kernel)), declared_(entry_.parameters()),
          places_(places_of_task(kernel.symbol.empty())) {}

    MergePart write() && {
        part_.version = module_.setting(".version");
        part_.target = module_.setting(".target");
        if (architecture_of(part_.target) < 70) throw PtxObstacle{"the card is older than Volta"};
        if (contains(part_.target, "debug")) throw PtxObstacle{"it is built for a debugger"};
        if (declared_.size() != kernel_.parameters.size() ||
            sizeof(merged::Record) + kernel_.row_size + sizeof(std::uint32_t) * locals_before(declared_.size()) >
                merged::Record::most_bytes)
            throw PtxObstacle{"its parameters take more than 448 bytes"};
        check_size(entry_.body.size());

        const std::vector<PtxStatement> statements = ptx_statements(entry_.body);
        const Conduct conduct(statements);
        conduct.check_instructions();
        if (conduct.registers() > most_heavy_registers)
            throw PtxObstacle{"it needs nearly all of a thread's registers"};
        part_.is_heavy = conduct.registers() > most_light_registers;
        part_.sync = conduct.sync();
        lay_out_variables(statements);
        for (const PtxStatement& statement : statements) part_.code += of_kernel(statement, conduct);
        part_.code += leave();
        part_.declarations += helpers_;
        part_.id = boost::hash_value(std::tie(part_.version, part_.target, part_.declarations, part_.code,
                                              part_.shared_bytes, part_.stack_bytes)) |
                   1U;
        return std::move(part_);
    }

private:
    static void check_size(std::size_t bytes) {
        if (bytes > most_part_bytes) throw PtxObstacle{"it is very long"};
    }

    [[nodiscard]] std::size_t locals_before(std::size_t index) const {
        return std::ranges::count(std::span(kernel_.parameters).first(index), AddressSpace::local,
                                  &KernelParameter::space);
    }

    /// The kernels' variables lie over each other, and each one's dynamic array comes after its own shared ones.
    void lay_out_variables(std::span<const PtxStatement> statements) {
        const std::vector<std::string_view> words = ptx_words(entry_.body);
        const auto add_shared = [this](std::string_view declaration) {
            overlay(declaration, "shared", part_.shared_bytes);
        };
        std::vector<std::string_view> dynamic;
        for (const PtxModule::Variable& variable : module_.variables()) {
            if (variable.space != PtxModule::Space::shared || std::ranges::count(words, variable.symbol) == 0) continue;
            contains(variable.declaration, ".extern") ? dynamic.push_back(variable.declaration)
                                                      : add_shared(variable.declaration);
        }
        for (const PtxStatement& statement : statements) {
            if (statement.opcode == ".shared") add_shared(statement.text);
            if (statement.opcode == ".local") overlay(statement.text, "local", part_.stack_bytes);
        }
        part_.shared_bytes = static_cast<std::uint32_t>(round_up(part_.shared_bytes, widest_alignment));
        std::ranges::for_each(dynamic, add_shared);
        if (part_.shared_bytes > merged::most_shared_bytes)
            throw PtxObstacle{"it needs more than 47 KiB of local memory"};
    }

    /// Gives a variable the next place in the entry's one array for that space. `end` is how much of that is in use.
    void overlay(std::string_view declaration, std::string_view space, std::uint32_t& end) {
        const std::string_view name = declared_name(declaration);
        const std::vector<std::string_view> words =
            ptx_words(declaration.substr(declaration.rfind(fmt::format(".{}", space))));
        const auto named = std::ranges::find(words, name);
        // As in `.shared .align 4 .b8 tile[256]`.
        if (named - words.begin() != 4 || words[1] != ".align" || number_in(words[2]) > widest_alignment ||
            words[3].size() < 3 || words.end() - named > 2 || overlaid_.contains(name))
            throw PtxObstacle{"its inline assembly declares a variable"};
        const std::size_t count = declaration.ends_with(']') ? number_in(words.back()) : 1;
        // Alone, an array is aligned for vectors whatever its type, and kernels count on that.
        const std::size_t offset = round_up(end, std::max<std::size_t>(number_in(words[2]), 16));
        overlaid_.emplace(name, fmt::format("ceria__{}+{}", space, offset));
        end = static_cast<std::uint32_t>(offset + count * number_in(words[3].substr(2)) / 8);
    }

    [[nodiscard]] const char* leave() const {
        return part_.sync == MergePart::Sync::freely ? "bra ceria__leave_alone;\n" : "bra ceria__leave_together;\n";
    }

    std::string of_kernel(const PtxStatement& statement, const Conduct& conduct) {
        if (statement.opcode == ".shared" || statement.opcode == ".local") return "";
        if (statement.is({"ret", "exit"})) return fmt::format("{} {}", statement.guard, leave());
        if (const std::optional<ParameterLoad> load = parameter_load(statement, declared_, kernel_))
            return from_record(*load);
        return rewritten(statement, [&](std::string_view word) {
            if (const auto variable = overlaid_.find(word); variable != overlaid_.end()) return variable->second;
            const auto place = places_.find(word);
            if (place == places_.end()) return renamed(word, statement, conduct);
            part_.reads_group_count = part_.reads_group_count || contains(place->second, "nctaid");
            return place->second;
        });
    }

    [[nodiscard]] std::string from_record(const ParameterLoad& load) const {
        const std::size_t in_row = sizeof(merged::Record) + load.row_offset;
        switch (kernel_.parameters[load.index].space) {
        case AddressSpace::value:
            return fmt::format("ld.shared{} {}, [ceria__record+{}];\n", load.suffixes, load.target, in_row);
        case AddressSpace::local:
            return fmt::format(R"(ld.shared.u32 {0}, [ceria__record+{1}];
mov.u64 %ceria__a, ceria__shared;
add.u64 {0}, {0}, %ceria__a;
)",
                               load.target,
                               sizeof(merged::Record) + kernel_.row_size +
                                   sizeof(std::uint32_t) * locals_before(load.index));
        default:
            // The bits below the arena's number are clear, so a shift gives the place of its base.
            return fmt::format(R"(ld.shared.u64 {0}, [ceria__record+{1}];
shr.u64 %ceria__a, {0}, {2};
mov.u64 %ceria__b, ceria__bases;
add.u64 %ceria__a, %ceria__a, %ceria__b;
ld.shared.u64 %ceria__a, [%ceria__a];
add.u64 {0}, {0}, %ceria__a;
)",
                               load.target, in_row, merged::base_shift - 3);
        }
    }

    /// The depth of a recursion is unknown, so the driver could not size the stack for any kernel of the module.
    void add_helper(const PtxModule::Function& helper) { // NOLINT(misc-no-recursion): as deep as the kernel's calls
        if (!open_.insert(&helper).second) throw PtxObstacle{"it calls a recursive function"};
        if (reached_.insert(helper.symbol).second) {
            const std::string text = of_helper(helper);
            helpers_ += text;
            check_size(part_.code.size() + part_.declarations.size() + helpers_.size());
        }
        open_.erase(&helper);
    }

    std::string of_helper(const PtxModule::Function& helper) {
        const std::vector<PtxStatement> statements = ptx_statements(helper.body);
        const Conduct conduct(statements);
        conduct.check_instructions();
        const auto is_for_kernels = [](const PtxStatement& one) { return one.is({"exit"}) || one.opcode == ".shared"; };
        if (conduct.sync() != MergePart::Sync::never || conduct.polls() ||
            std::ranges::any_of(statements, is_for_kernels))
            throw PtxObstacle{"a function that is not inlined works together with other threads"};
        const std::string head =
            fmt::format(".func {} {}{}{}", helper.result, part_prefix, helper.symbol, helper.header);
        part_.declarations += head + ";\n";
        std::string text = head + "{\n";
        for (const PtxStatement& statement : statements)
            text += rewritten(statement, [&](std::string_view word) { return renamed(word, statement, conduct); });
        return text + "}\n";
    }

    /// Caches that only read could hold bytes from before a predecessor wrote them, so all loads become plain ones. A
    /// barrier that some threads skip must not count on its warp being together.
    [[nodiscard]] std::string rewritten(const PtxStatement& statement,
                                        const std::function<std::string(std::string_view)>& rename) const {
        if (statement.kind == PtxStatement::Kind::source_line) return "";
        if (statement.kind != PtxStatement::Kind::instruction) return statement.line();
        if (statement.is({"call"})) check_call(statement);
        std::string opcode = std::string(statement.opcode) + ".";
        boost::replace_first(opcode, ".nc.", ".");
        boost::replace_first(opcode, ".const.", ".global.");
        if (statement.is({"ldu"})) opcode.erase(2, 1);
        if (part_.sync == MergePart::Sync::freely && statement.is({"bar", "barrier"}) && !statement.says(".warp")) {
            boost::replace_first(opcode, "bar.", "barrier.");
            boost::replace_first(opcode, ".aligned.", ".");
        }
        opcode.pop_back();
        const std::string_view operands(statement.opcode.end(), statement.text.end());
        return fmt::format("{} {}{};\n", statement.guard, opcode, with_words(operands, rename));
    }

    void check_call(const PtxStatement& call) const {
        const auto callee =
            std::ranges::find_if(call.operands, [](std::string_view one) { return !one.starts_with('('); });
        if (callee == call.operands.end() ||
            std::ranges::count(module_.functions(), *callee, &PtxModule::Function::symbol) == 0)
            throw PtxObstacle{"it calls through a pointer, or calls the driver, as `printf` and `assert` do"};
    }

    /// Notes the helpers and tables that the part needs.
    std::string renamed(std::string_view word, const PtxStatement& statement, const Conduct& conduct) {
        if (conduct.declares(word) || is_harmless_register(word)) return std::string(word);
        if (word.starts_with('%'))
            throw PtxObstacle{
                fmt::format("it reads the register `{}`, which a merged launch cannot give it there", word)};
        const auto helper = std::ranges::find(module_.functions(), word, &PtxModule::Function::symbol);
        const auto variable = std::ranges::find(module_.variables(), word, &PtxModule::Variable::symbol);
        if (helper != module_.functions().end()) {
            if (helper->is_kernel || !statement.is({"call"})) throw PtxObstacle{"it takes the address of a function"};
            add_helper(*helper);
        } else if (variable != module_.variables().end()) {
            if (reached_.insert(word).second) add_table(*variable);
            if (statement.is({"mov", "cvta"}) && !statement.opcode.ends_with("64"))
                throw PtxObstacle{"it keeps the address of a constant in 32 bits"};
        } else {
            return std::string(word);
        }
        return fmt::format("{}{}", part_prefix, word);
    }

    /// A copy serves only for what nobody writes: constants, and the tables of NVIDIA's mathematical functions.
    void add_table(const PtxModule::Variable& variable) {
        const auto is_name = [](std::string_view word) { return word.front() < '0' || word.front() > '9'; };
        const bool is_constant = variable.space == PtxModule::Space::constant;
        if (variable.space == PtxModule::Space::shared)
            throw PtxObstacle{"a function that is not inlined uses shared memory"};
        if (!is_constant && !variable.symbol.starts_with("__cudart_")) {
            throw PtxObstacle{contains(variable.symbol, "$") ? "it uses a string, as `printf` and `assert` do"
                                                             : "it uses a `__device__` variable"};
        }
        if (std::ranges::any_of(ptx_words(variable.initialiser), is_name))
            throw PtxObstacle{"one of its constants holds an address"};
        const std::string_view space = is_constant ? ".const " : ".global ";
        const std::string_view rest = variable.declaration.substr(variable.declaration.rfind(space) + space.size());
        const auto own = [&](std::string_view word) {
            return fmt::format("{}{}", word == variable.symbol ? part_prefix : "", word);
        };
        part_.declarations += fmt::format(".global {};\n", with_words(rest, own));
        check_size(part_.declarations.size());
    }

    const PtxModule& module_;
    const Signature& kernel_;
    const PtxModule::Function& entry_;
    std::vector<PtxModule::Parameter> declared_;
    std::map<std::string, std::string, std::less<>> places_;
    std::map<std::string_view, std::string> overlaid_; ///< The address of each shared or local variable.
    std::set<std::string_view> reached_;               ///< Helpers and tables.
    std::set<const PtxModule::Function*> open_;        ///< The helpers that are being written.
    std::string helpers_;
    MergePart part_;
};

} // namespace

void add_merge_part(const PtxModule& module, std::string_view options, Signature& kernel) {
    kernel.may_await_groups = may_await_groups(module, entry_of(module, kernel));
    kernel.shares_variables = may_use_variables(module, entry_of(module, kernel));
    if (!kernel.is_rewritten) return;
    try {
        // They are not in the PTX, and some change how numbers are rounded.
        if (contains(options, "Xptxas") || contains(options, "-cl-opt-disable") || contains(options, "-cl-nv-"))
            throw PtxObstacle{"its source has options for the assembler"};
        kernel.part = PartWriter(module, kernel).write();
    } catch (const PtxObstacle& obstacle) {
        kernel.why_not_merged = obstacle.cause;
    }
}

} // namespace ceria::detail
