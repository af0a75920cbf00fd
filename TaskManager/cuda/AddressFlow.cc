#include "cuda/AddressFlow.h"

#include <boost/container/flat_set.hpp>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <map>
#include <utility>
#include <vector>

namespace ceria::detail {

namespace {

/// Something that holds values: a register, or a piece of memory.
struct Cell {
    enum class Kind : std::uint8_t {
        reg,
        own,      ///< Memory that ends with the launch: parameters, local and shared variables.
        variable, ///< Of the module.
        outside,  ///< A task's range, or memory of which nothing is known.
        function,
        data,    ///< No memory: it stands for the bytes that the program gave for one parameter.
        contents ///< The same for a variable with no initialiser.
    };

    Kind kind = Kind::reg;
    std::string_view symbol = {};
    std::size_t parameter = 0;
    /// What its values may be derived from: the addresses of these cells, or the program's bytes for a `data` one.
    boost::container::flat_set<Cell*> holds = {};
};

using Cells = boost::container::flat_set<Cell*>;

struct PtxOperand {
    bool is_address = false; ///< It stands in square brackets.
    std::vector<Cell*> cells;
};

struct PtxInstruction : PtxStatement {
    std::vector<PtxOperand> named; ///< One for each operand.
};

class AddressFlow {
public:
    AddressFlow(const PtxModule& module, std::span<const KernelParameter> parameters)
        : module_(module), parameters_(parameters) {
        unknown_->holds = {unknown_};
        for (const PtxModule::Function& function : module.functions())
            globals_[function.symbol] = make({Cell::Kind::function, function.symbol});
        for (const PtxModule::Variable& variable : module.variables())
            globals_[variable.symbol] = make({Cell::Kind::variable, variable.symbol});
        for (const PtxModule::Variable& variable : module.variables()) {
            Cells& holds = globals_[variable.symbol]->holds;
            // Another kernel may have stored any address there.
            if (variable.space != PtxModule::Space::constant) holds.insert(unknown_);
            if (variable.space != PtxModule::Space::shared && variable.initialiser.empty())
                holds.insert(make({Cell::Kind::contents, variable.symbol}));
            for (const std::string_view word : ptx_words(variable.initialiser)) {
                if (const auto named = globals_.find(word); named != globals_.end()) holds.insert(named->second);
            }
        }
    }

    MemoryUse follow(std::string_view kernel) && {
        const std::vector<Cell*>& given = reach(kernel).parameters;
        for (std::size_t i = 0; i < given.size(); ++i) given[i]->holds = {argument_for(i)};
        while (std::exchange(has_changed_, false)) {
            // NOLINTNEXTLINE(modernize-loop-convert): a call adds its function's instructions
            for (std::size_t i = 0; i < code_.size(); ++i) apply(code_[i]);
        }
        for (const PtxInstruction& instruction : code_) find_holders(instruction);
        return std::move(use_);
    }

private:
    struct Callee {
        std::vector<Cell*> parameters;
        Cell* result = nullptr;
    };
    using Names = std::map<std::string_view, Cell*>;

    static bool is_data(const Cell* cell) { return cell->kind == Cell::Kind::data; }
    static bool is_contents(const Cell* cell) { return cell->kind == Cell::Kind::contents; }

    Cell* make(Cell cell) { return &cells_.emplace_back(std::move(cell)); }

    Cell* argument_for(std::size_t parameter) {
        if (parameter >= parameters_.size()) return unknown_;
        Cell* const data = make({Cell::Kind::data, {}, parameter});
        return parameters_[parameter].is_buffer() ? make({Cell::Kind::outside, {}, 0, {data}}) : data;
    }

    /// Reads a function's instructions, unless it has been reached before.
    const Callee& reach(std::string_view symbol) {
        const auto [entry, is_new] = reached_.try_emplace(symbol);
        Callee& callee = entry->second;
        if (!is_new) return callee;
        has_changed_ = true;
        const PtxModule::Function& function = module_.find(symbol);
        Names names;
        for (const PtxModule::Parameter& parameter : function.parameters())
            callee.parameters.push_back(names[parameter.name] = make({Cell::Kind::own}));
        callee.result = names[function.result_name()] = make({Cell::Kind::own});
        for (const PtxStatement& statement : ptx_statements(function.body)) read_statement(statement, names);
        return callee;
    }

    void read_statement(const PtxStatement& statement, Names& names) {
        const std::string_view opcode = statement.opcode;
        if (opcode == ".param" || opcode == ".local" || opcode == ".shared") {
            // Each call declares the same names again, for cells of its own.
            names[declared_name(statement.text)] = make({Cell::Kind::own});
        }
        if (statement.kind != PtxStatement::Kind::instruction) return;
        PtxInstruction& instruction = code_.emplace_back(PtxInstruction{statement, {}});
        for (const std::string_view text : statement.operands) {
            PtxOperand& operand = instruction.named.emplace_back();
            operand.is_address = text.find('[') != std::string_view::npos;
            for (const std::string_view word : ptx_words(text)) {
                if (word.front() < '0' || word.front() > '9') operand.cells.push_back(cell_named(word, names));
            }
        }
        // A call with no result gets an empty one, so that the function is always its second operand.
        if (statement.is({"call"}) && !statement.operands.empty() && !statement.operands.front().starts_with('('))
            instruction.named.emplace(instruction.named.begin());
    }

    Cell* cell_named(std::string_view name, Names& names) {
        Cell*& cell = names[name];
        if (cell != nullptr) return cell;
        const auto global = globals_.find(name);
        return cell = global != globals_.end() ? global->second : make({});
    }

    /// A register gives what it holds, and any other name its own address.
    static Cells value_of(std::span<Cell* const> cells) {
        Cells value;
        for (Cell* const cell : cells) {
            if (cell->kind == Cell::Kind::reg) {
                value.insert(cell->holds.begin(), cell->holds.end());
            } else {
                value.insert(cell);
            }
        }
        return value;
    }

    void add(Cell& cell, const Cells& value) {
        if (&cell.holds == &value) return;
        const std::size_t before = cell.holds.size();
        cell.holds.insert(value.begin(), value.end());
        has_changed_ = has_changed_ || cell.holds.size() != before;
    }

    /// These addresses go where they can no longer be followed.
    void lose(const Cells& value) {
        for (const Cell* cell : value) {
            if (cell->kind == Cell::Kind::variable) use_.written.insert(cell->symbol);
        }
    }

    Cells load(const Cells& address) {
        Cells value;
        for (const Cell* cell : address) {
            if (cell->kind == Cell::Kind::variable) use_.read.insert(cell->symbol);
            value.insert(cell->holds.begin(), cell->holds.end());
        }
        return value;
    }

    void store(const Cells& address, const Cells& value) {
        lose(address);
        const auto is_own = [](const Cell* cell) { return cell->kind == Cell::Kind::own; };
        if (address.empty() || !std::ranges::all_of(address, is_own)) lose(value);
        for (Cell* const cell : address) {
            if (!is_data(cell) && !is_contents(cell) && cell != unknown_) add(*cell, value);
        }
    }

    void call(const PtxInstruction& instruction) {
        const std::vector<PtxOperand>& operands = instruction.named;
        if (operands.size() < 2) return;
        const std::span<Cell* const> arguments = operands.size() > 2 ? operands[2].cells : std::span<Cell* const>();
        const Cells targets = value_of(operands[1].cells);
        const auto is_known = [](const Cell* target) { return target->kind == Cell::Kind::function; };
        for (const Cell* target : targets) {
            if (!is_known(target)) continue;
            const Callee& callee = reach(target->symbol);
            for (std::size_t i = 0; i < std::min(arguments.size(), callee.parameters.size()); ++i)
                add(*callee.parameters[i], arguments[i]->holds);
            for (Cell* const result : operands[0].cells) add(*result, callee.result->holds);
        }
        if (!targets.empty() && std::ranges::all_of(targets, is_known)) return;
        // Such as `malloc`, which may return any address and store one through its arguments.
        for (const Cell* argument : arguments) store(Cells(argument->holds), {unknown_});
        for (Cell* const result : operands[0].cells) add(*result, {unknown_});
    }

    void apply(const PtxInstruction& instruction) {
        if (instruction.is({"call"})) return call(instruction);
        const std::vector<PtxOperand>& operands = instruction.named;
        if (operands.empty() || instruction.is({"setp", "bra", "prefetch", "prefetchu"})) return;

        Cells value;
        Cells address;
        for (std::size_t i = operands[0].is_address ? 0 : 1; i < operands.size(); ++i) {
            const Cells more = value_of(operands[i].cells);
            // What is scaled is an index, which does not decide where an address points.
            if (instruction.is({"mul", "shl", "div", "rem"}) || (instruction.is({"mad"}) && i < 3)) {
                lose(more);
            } else {
                (operands[i].is_address ? address : value).insert(more.begin(), more.end());
            }
        }
        if (std::ranges::any_of(operands, &PtxOperand::is_address)) {
            if (!instruction.is({"ld", "ldu"})) store(address, value);
            value = instruction.is({"st", "red"}) ? Cells() : load(address);
        } else if (instruction.is({"alloca", "mapa"}) || (instruction.is({"cvta"}) && instruction.says(".shared"))) {
            value.insert(unknown_);
        }
        // A floating-point number is no address.
        if (operands[0].is_address || instruction.opcode.ends_with(".f32") || instruction.opcode.ends_with(".f64"))
            return;
        for (Cell* const result : operands[0].cells) add(*result, value);
    }

    /// `value` is an address that is derived from the program's bytes alone. Narrower parameters in it are indices.
    void note_address(const Cells& value) {
        std::set<std::size_t> wide;
        for (const Cell* cell : value) {
            if (parameters_[cell->parameter].type.size == sizeof(void*)) wide.insert(cell->parameter);
        }
        if (wide.size() == 1) use_.addresses.merge(wide);
    }

    void note_handle(const Cells& value, std::string_view opcode) {
        if (value.empty() || !std::ranges::all_of(value, is_data)) use_.has_other_handles = true;
        for (const Cell* cell : value) {
            if (is_data(cell)) use_.handles[cell->parameter].insert(opcode);
        }
    }

    /// Notes an address that is made from variables' contents, and from no memory that the kernel knows.
    void note_pointer_variables(const Cells& value) {
        const auto is_blind = [&](const Cell* cell) { return is_data(cell) || is_contents(cell) || cell == unknown_; };
        if (!std::ranges::all_of(value, is_blind)) return;
        for (const Cell* cell : value) {
            if (is_contents(cell)) use_.pointer_variables.insert(cell->symbol);
        }
    }

    void note_pointer(Cells value) {
        note_pointer_variables(value);
        for (auto cell = value.begin(); cell != value.end();) cell = is_contents(*cell) ? value.erase(cell) : cell + 1;
        if (!std::ranges::all_of(value, is_data)) return;
        note_address(value);
        if (!use_.pointer_holders.empty()) return;
        for (const Cell* cell : value) {
            // A kernel that casts an integer to a pointer does so on purpose, so that is not reported.
            if (parameters_[cell->parameter].type.scalar == Scalar::none) use_.pointer_holders.insert(cell->parameter);
        }
    }

    /// Notes an address or a texture that can only have come from the program's bytes.
    void find_holders(const PtxInstruction& instruction) {
        if (instruction.is({"call"}) && instruction.named.size() > 1)
            note_pointer_variables(value_of(instruction.named[1].cells));
        const bool is_texture = instruction.is({"tex", "tld4", "txq", "suld", "sust", "sured", "suq"});
        const bool converts = instruction.opcode.starts_with("cvta.to.global");
        if (instruction.says(".shared") || instruction.says(".local") || instruction.says(".const")) return;
        for (const PtxOperand& operand : instruction.named) {
            if ((!operand.is_address && !converts) || operand.cells.empty()) continue;
            const Cells value = value_of(std::span(operand.cells).first(1));
            is_texture ? note_handle(value, instruction.opcode) : note_pointer(value);
        }
    }

    const PtxModule& module_;
    std::span<const KernelParameter> parameters_;
    std::deque<Cell> cells_;
    Cell* unknown_ = make({Cell::Kind::outside});
    Names globals_;
    std::map<std::string_view, Callee> reached_;
    std::deque<PtxInstruction> code_;
    bool has_changed_ = false;
    MemoryUse use_;
};

} // namespace

MemoryUse memory_use_of(const PtxModule& module, std::string_view kernel, std::span<const KernelParameter> parameters) {
    return AddressFlow(module, parameters).follow(kernel);
}

} // namespace ceria::detail
