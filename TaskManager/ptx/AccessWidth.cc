#include "ptx/AccessWidth.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

namespace ceria::detail {

namespace {

/// The size of the type that an instruction ends in, times its vector's length. 0 if it has no plain type.
std::uint32_t width_of(const PtxStatement& access) {
    const std::string_view type = access.opcode.substr(access.opcode.rfind('.') + 1);
    const std::size_t bits = type.empty() || contains(type, "x") ? 0 : number_in(type.substr(1));
    const std::size_t length = access.says(".v8") ? 8 : access.says(".v4") ? 4 : access.says(".v2") ? 2 : 1;
    return static_cast<std::uint32_t>(bits / 8 * length);
}

/// Follows one pointer through the registers, whatever the order of the instructions.
class PointerFlow {
public:
    explicit PointerFlow(const std::vector<PtxStatement>& statements) {
        for (const PtxStatement& statement : statements) {
            if (statement.kind != PtxStatement::Kind::instruction) continue;
            for (std::size_t i = 0; i < statement.operands.size(); ++i) {
                for (const std::string_view word : ptx_words(statement.operands[i]))
                    uses_[word].push_back({&statement, i});
            }
        }
    }

    std::uint32_t widest_through(std::string_view parameter, std::uint32_t otherwise) {
        std::uint32_t widest = 1;
        std::set<std::string_view> reached{parameter};
        for (std::vector pending{parameter}; !pending.empty();) {
            const std::string_view name = pending.back();
            pending.pop_back();
            for (const auto& [statement, operand] : uses_[name]) {
                // Through the parameter's own address the pointer could go anywhere.
                if (name == parameter && !statement->is({"ld"})) return std::max(widest, otherwise);
                const bool is_address = statement->operands[operand].starts_with('[');
                const bool passes_on = statement->is({"mov", "cvta", "add", "sub", "mad", "selp"}) ||
                                       (statement->is({"ld"}) && statement->says(".param"));
                if (passes_on && !statement->operands.front().starts_with('{')) {
                    if (reached.insert(statement->operands.front()).second)
                        pending.push_back(statement->operands.front());
                } else if (is_address && statement->is({"ld", "ldu", "st", "atom", "red"}) &&
                           width_of(*statement) != 0) {
                    widest = std::max(widest, width_of(*statement));
                } else if (!statement->is({"setp"})) {
                    widest = std::max(widest, otherwise);
                }
            }
        }
        return widest;
    }

private:
    struct Use {
        const PtxStatement* statement;
        std::size_t operand;
    };

    std::map<std::string_view, std::vector<Use>> uses_; ///< By the name of a register or a parameter.
};

} // namespace

std::vector<std::uint32_t> access_widths(const PtxModule::Function& kernel, std::uint32_t otherwise) {
    const std::vector<PtxModule::Parameter> parameters = kernel.parameters();
    std::vector<std::uint32_t> widths(parameters.size(), otherwise);
    try {
        const std::vector<PtxStatement> statements = ptx_statements(kernel.body);
        PointerFlow flow(statements);
        for (std::size_t i = 0; i < parameters.size(); ++i)
            widths[i] = flow.widest_through(parameters[i].name, otherwise);
    } catch (const PtxObstacle&) {
        // Nothing is known then.
    }
    return widths;
}

} // namespace ceria::detail
