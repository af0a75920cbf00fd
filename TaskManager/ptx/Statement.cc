#include "ptx/Statement.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

namespace ceria::detail {

namespace {

constexpr std::string_view blanks = " \t\r\n";

bool is_name_letter(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' || letter == '%';
}

bool is_word_letter(char letter) {
    return is_name_letter(letter) || letter == '.' || letter == ':';
}

/// Takes that many letters, or all, off the front of `text`.
std::string_view take(std::string_view& text, std::size_t count) {
    const std::string_view front = text.substr(0, count);
    text = trimmed(text.substr(front.size()));
    return front;
}

template <class Holds>
std::size_t leading(std::string_view text, Holds holds) {
    return std::ranges::find_if_not(text, holds) - text.begin();
}

/// Cuts at the commas that stand outside all brackets.
std::vector<std::string_view> operands_in(std::string_view text) {
    std::vector<std::string_view> operands;
    std::size_t start = 0;
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        if (letter == '(' || letter == '[' || letter == '{') ++depth;
        if (letter == ')' || letter == ']' || letter == '}') --depth;
        if (letter != ',' || depth != 0) continue;
        operands.push_back(trimmed(text.substr(start, at - start)));
        start = at + 1;
    }
    if (!text.empty()) operands.push_back(trimmed(text.substr(start)));
    return operands;
}

PtxStatement take_statement(std::string_view& text) {
    using enum PtxStatement::Kind;
    if (text.starts_with('{') || text.starts_with('}')) return {brace, take(text, 1)};
    if (text.substr(0, leading(text, is_word_letter)) == ".loc") return {source_line, take(text, text.find('\n'))};
    if (const std::size_t name = leading(text, is_name_letter); trimmed(text.substr(name)).starts_with(':')) {
        PtxStatement statement{label, take(text, name)};
        take(text, 1);
        return statement;
    }

    std::string_view rest = trimmed(take(text, text.find(';')));
    take(text, 1);
    PtxStatement statement{rest.starts_with('.') || rest.empty() ? directive : instruction, rest};
    if (rest.starts_with('@')) {
        const std::size_t name = std::min(rest.find_first_not_of("@! \t"), rest.size());
        statement.guard = take(rest, name + leading(rest.substr(name), is_name_letter));
    }
    statement.opcode = take(rest, leading(rest, is_word_letter));
    statement.operands = operands_in(rest);
    return statement;
}

} // namespace

std::vector<std::string_view> ptx_words(std::string_view text) {
    std::vector<std::string_view> words;
    for (const auto* at = text.begin(); (at = std::find_if(at, text.end(), is_word_letter)) != text.end();) {
        const auto* const end = std::find_if_not(at, text.end(), is_word_letter);
        words.emplace_back(std::exchange(at, end), end);
    }
    return words;
}

std::string with_words(std::string_view text, const std::function<std::string(std::string_view)>& rename) {
    std::string result;
    const auto* done = text.begin();
    for (const std::string_view word : ptx_words(text))
        result.append(std::exchange(done, word.end()), word.begin()).append(rename(word));
    return result.append(done, text.end());
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::size_t number_in(std::string_view word) {
    std::size_t number = 0;
    std::from_chars(word.data(), word.data() + word.size(), number);
    return number;
}

std::string_view declared_name(std::string_view declaration) {
    const std::vector<std::string_view> words = ptx_words(declaration.substr(0, declaration.find_first_of("[<=")));
    return words.empty() ? std::string_view() : words.back();
}

bool PtxStatement::is(std::initializer_list<std::string_view> names) const {
    return kind == Kind::instruction && std::ranges::count(names, opcode.substr(0, opcode.find('.'))) != 0;
}

bool PtxStatement::says(std::string_view suffix) const {
    for (std::size_t at = 0; (at = opcode.find(suffix, at)) != std::string_view::npos;) {
        at += suffix.size();
        if (at == opcode.size() || !is_name_letter(opcode[at])) return true;
    }
    return false;
}

std::string PtxStatement::line() const {
    return std::string(text) + (kind == Kind::label ? ":\n" : opcode.empty() ? "\n" : ";\n");
}

std::vector<PtxStatement> ptx_statements(std::string_view body) {
    std::vector<PtxStatement> statements;
    for (body = trimmed(body); !body.empty();) statements.push_back(take_statement(body));
    return statements;
}

} // namespace ceria::detail
