#include "program/Tokens.h"

#include <algorithm>

namespace ceria::detail {
namespace {

constexpr auto npos = std::string_view::npos;

// <cctype> would answer by the program's locale.
bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_word_part(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$' ||
           static_cast<unsigned char>(c) >= 0x80;
}

/// Where a line continuation was cut out, and how many bytes were cut up to there.
struct Cut {
    std::size_t place;
    std::size_t total;
};

std::string join_lines(std::string_view text, std::vector<Cut>& cuts) {
    std::string joined;
    joined.reserve(text.size());
    for (std::size_t i = 0; i < text.size(); ++i) {
        // Compilers allow blanks between the backslash and the newline.
        const std::size_t next = text[i] == '\\' ? text.find_first_not_of(" \t", i + 1) : npos;
        if (next != npos && text[next] == '\n') {
            i = next;
            cuts.push_back({joined.size(), i + 1 - joined.size()});
        } else {
            joined += text[i];
        }
    }
    return joined;
}

/// An unclosed literal, as in `#error don't`, ends with its line.
std::size_t literal_length(std::string_view rest, char closer) {
    std::size_t i = 1;
    for (; i < rest.size() && rest[i] != '\n'; ++i) {
        if (rest[i] == closer) return i + 1;
        if (rest[i] == '\\' && i + 1 < rest.size() && rest[i + 1] != '\n') ++i;
    }
    return i;
}

/// The length of the blank or comment that `rest` starts with, or 0.
std::size_t gap_length(std::string_view rest) {
    if (rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
    if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    return std::min(rest.find_first_not_of(" \t\v\f\r"), rest.size());
}

} // namespace

Tokens::Tokens(std::string_view text) {
    std::vector<Cut> cuts;
    joined_ = join_lines(text, cuts);
    const auto original = [&](std::size_t place) {
        const auto after = std::ranges::upper_bound(cuts, place, {}, &Cut::place);
        return static_cast<std::uint32_t>(place + (after == cuts.begin() ? 0 : std::prev(after)->total));
    };

    std::string_view rest = joined_;
    bool starts_line = true;
    bool in_directive = false;
    const auto take = [&](Token::Kind kind, std::size_t length) {
        const std::size_t place = joined_.size() - rest.size();
        const std::uint32_t begin = original(place);
        const std::uint32_t end = length == 0 ? begin : original(place + length - 1) + 1;
        tokens_.push_back({rest.substr(0, length), begin, end, kind, in_directive});
        rest.remove_prefix(length);
        starts_line = false;
    };

    while (!rest.empty()) {
        const char first = rest.front();
        if (first == '\n') {
            if (in_directive) take(Token::Kind::directive_end, 0);
            in_directive = false;
            starts_line = true;
            rest.remove_prefix(1);
        } else if (const std::size_t gap = gap_length(rest); gap != 0) {
            ends_in_comment_ = rest.starts_with("/*") && !rest.substr(2, gap - 2).ends_with("*/");
            rest.remove_prefix(gap);
        } else if (is_word_part(first)) {
            const auto length = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_word_part) - rest.begin());
            take(is_digit(first) ? Token::Kind::number : Token::Kind::word, length);
        } else if (first == '"' || first == '\'') {
            take(Token::Kind::literal, literal_length(rest, first));
        } else if (first == '<' && expects_header_name()) {
            take(Token::Kind::literal, literal_length(rest, '>'));
        } else if (starts_line && (first == '#' || rest.starts_with("%:"))) {
            in_directive = true;
            take(Token::Kind::directive, first == '#' ? 1 : 2);
        } else {
            take(Token::Kind::symbol, rest.starts_with("##") ? 2 : 1);
        }
    }
    if (in_directive) take(Token::Kind::directive_end, 0);
}

std::string_view Tokens::directive_at(std::size_t index) const {
    return (*this)[index].kind == Token::Kind::directive ? (*this)[index + 1].text : std::string_view{};
}

std::size_t Tokens::directive_end(std::size_t index) const {
    while (index < size() && tokens_[index].kind != Token::Kind::directive_end) ++index;
    return index;
}

bool Tokens::expects_header_name() const {
    return directive_at(size() - 2) == "include" ||
           ((*this)[size() - 2].text == "__has_include" && tokens_.back().text == "(");
}

bool is_identifier(std::string_view text) {
    return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_word_part);
}

} // namespace ceria::detail
