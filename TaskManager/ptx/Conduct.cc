#include "ptx/Conduct.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace ceria::detail {

namespace {

bool is_barrier(const PtxStatement& statement) {
    return statement.is({"bar", "barrier"}) && !statement.says(".warp");
}

bool waits_for_threads(const PtxStatement& statement) {
    return statement.is(
        {"bar", "barrier", "shfl", "vote", "match", "redux", "mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"});
}

/// Textures, asynchronous copies and whatever PTX gains later are left out.
bool is_known_to_be_safe(const PtxStatement& statement) {
    if (contains(statement.opcode, "cluster") || (statement.says(".param") && !statement.is({"ld", "st"})))
        return false;
    return waits_for_threads(statement) ||
           statement.is({"abs",      "add",   "addc", "and",  "bfe",   "bfi",  "bfind", "bmsk",  "brev",  "clz", "cnot",
                         "copysign", "cos",   "cvt",  "div",  "dp2a",  "dp4a", "ex2",   "fma",   "fns",   "lg2", "lop3",
                         "mad",      "mad24", "madc", "max",  "min",   "mov",  "mul",   "mul24", "neg",   "not", "or",
                         "popc",     "prmt",  "rcp",  "rem",  "rsqrt", "sad",  "selp",  "set",   "setp",  "shf", "shl",
                         "shr",      "sin",   "slct", "sqrt", "sub",   "subc", "szext", "tanh",  "testp", "xor"}) ||
           statement.is({"ld", "ldu", "st", "atom", "red", "cvta", "prefetch", "membar", "fence"}) ||
           statement.is({"bra", "brx", "call", "ret", "exit", "trap", "activemask", "nanosleep"});
}

/// Barrier 0 with no count of threads, which is the only kind that a merged entry's own can follow.
bool is_plain_barrier(const PtxStatement& statement) {
    const std::vector<std::string_view>& operands = statement.operands;
    if (statement.says(".red")) return operands.size() == 3 && operands[1] == "0";
    return statement.says(".sync") && operands.size() == 1 && operands[0] == "0";
}

bool is_within(std::size_t place, const std::vector<std::pair<std::size_t, std::size_t>>& stretches) {
    return std::ranges::any_of(stretches, [&](const auto& one) { return one.first <= place && place <= one.second; });
}

} // namespace

Conduct::Conduct(std::span<const PtxStatement> statements) : statements_(statements) {
    for (std::size_t place = 0; place < statements.size(); ++place) {
        const PtxStatement& statement = statements[place];
        if (statement.opcode == ".reg") read_declaration(statement);
        if (statement.kind != PtxStatement::Kind::instruction) continue;
        for (const std::string_view word : ptx_words(statement.text)) {
            if (declares(word)) uses_.try_emplace(word, place, place).first->second.second = place;
        }
    }
    find_jumps();
    for (std::size_t place = 0; place < statements.size(); ++place) {
        if (is_poll(place)) polls_.push_back(place);
    }
}

void Conduct::check_instructions() const {
    for (const PtxStatement& statement : statements_) {
        if (statement.kind == PtxStatement::Kind::instruction && !is_known_to_be_safe(statement))
            throw PtxObstacle{fmt::format("it has the instruction `{}`", statement.opcode)};
    }
}

void Conduct::read_declaration(const PtxStatement& statement) {
    const std::string_view type = statement.operands.empty() ? "" : statement.operands.front();
    const std::size_t width = contains(type, ".pred") ? 0 : contains(type, "64 ") ? 2 : 1;
    for (const std::string_view one : statement.operands) widths_[declared_name(one)] = width;
}

const std::size_t* Conduct::width_of(std::string_view word) const {
    word = word.substr(0, word.find('.'));
    auto found = widths_.find(word);
    if (found == widths_.end()) found = widths_.find(word.substr(0, word.find_last_not_of("0123456789") + 1));
    return found == widths_.end() ? nullptr : &found->second;
}

/// Inline assembly may use one label in several scopes, so a jump is taken to reach them all.
void Conduct::find_jumps() {
    std::multimap<std::string_view, std::size_t> labels;
    std::vector<std::string_view> table_targets;
    for (std::size_t place = 0; place < statements_.size(); ++place) {
        const PtxStatement& statement = statements_[place];
        if (statement.kind == PtxStatement::Kind::label) labels.emplace(statement.text, place);
        if (statement.opcode == ".branchtargets")
            table_targets.insert(table_targets.end(), statement.operands.begin(), statement.operands.end());
    }
    for (std::size_t place = 0; place < statements_.size(); ++place) {
        const PtxStatement& statement = statements_[place];
        if (statement.is({"ret", "exit"})) jumps_.emplace_back(place, statements_.size());
        if (!statement.is({"bra", "brx"})) continue;
        for (const std::string_view name : statement.is({"bra"}) ? statement.operands : table_targets) {
            const auto [first, end] = labels.equal_range(name);
            if (first == end) throw PtxObstacle{"it has a jump that Ceria cannot follow"};
            for (auto label = first; label != end; ++label) {
                jumps_.emplace_back(std::minmax(place, label->second));
                if (label->second < place) loops_.push_back(jumps_.back());
            }
        }
    }
}

bool Conduct::is_poll(std::size_t place) const {
    const PtxStatement& statement = statements_[place];
    if (statement.says(".shared") || statement.says(".local")) return false;
    if (statement.is({"membar", "fence"})) return !statement.says(".cta");
    if (statement.is({"atom"})) {
        const auto result = uses_.find(statement.operands.empty() ? "" : statement.operands.front());
        return result == uses_.end() || result->second != Stretch(place, place);
    }
    const auto says = [&](const char* suffix) { return statement.says(suffix); };
    return statement.is({"nanosleep"}) ||
           (statement.is({"ld"}) &&
            std::ranges::any_of(std::array{".volatile", ".relaxed", ".acquire", ".cv", ".cg"}, says));
}

bool Conduct::polls_in_a_loop() const {
    return std::ranges::any_of(polls_, [&](std::size_t place) { return is_within(place, loops_); });
}

MergePart::Sync Conduct::sync() const {
    MergePart::Sync sync = MergePart::Sync::never;
    for (std::size_t place = 0; place < statements_.size(); ++place) {
        const PtxStatement& statement = statements_[place];
        if (!waits_for_threads(statement)) continue;
        if (!statement.guard.empty() || is_within(place, jumps_) ||
            (is_barrier(statement) && !is_plain_barrier(statement)))
            return MergePart::Sync::freely;
        sync = MergePart::Sync::all_alike;
    }
    return sync;
}

std::size_t Conduct::registers() const {
    std::vector<std::ptrdiff_t> changes(statements_.size() + 1);
    for (auto [name, use] : uses_) {
        // What enters a loop lives through all of it. The loops are in the order of their ends.
        for (const Stretch& loop : loops_) {
            if (use.first < loop.first && loop.first <= use.second) use.second = std::max(use.second, loop.second);
        }
        const auto width = static_cast<std::ptrdiff_t>(*width_of(name));
        changes[use.first] += width;
        changes[use.second] -= width;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return static_cast<std::size_t>(std::ranges::max(changes));
}

} // namespace ceria::detail
