#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::detail {

struct Token {
    enum class Kind : std::uint8_t {
        word, ///< An identifier or a keyword.
        number,
        literal, ///< A string, a character or a header's name, with its delimiters.
        symbol,
        directive,     ///< The `#` that opens a directive.
        directive_end, ///< The empty place before the newline that closes it.
        none           ///< Outside the text.
    };

    std::string_view text;   ///< Without line continuations.
    std::uint32_t begin = 0; ///< Offsets in the text as it was given.
    std::uint32_t end = 0;
    Kind kind = Kind::none;
    bool in_directive = false;
};

/// The preprocessing tokens of OpenCL C text whose lines end in `\n`. No macro is expanded and no condition is
/// evaluated, so they come from every branch. Any text under 4 GiB is accepted.
class Tokens {
public:
    explicit Tokens(std::string_view text);
    Tokens(const Tokens&) = delete;
    Tokens& operator=(const Tokens&) = delete;

    [[nodiscard]] std::size_t size() const { return tokens_.size(); }
    [[nodiscard]] auto begin() const { return tokens_.begin(); }
    [[nodiscard]] auto end() const { return tokens_.end(); }

    /// An index out of range gives a token of kind `none`, so looking around needs no check.
    [[nodiscard]] Token operator[](std::size_t index) const { return index < size() ? tokens_[index] : Token{}; }

    /// The name of the directive that opens at `index`, such as `include`. Empty if none opens there.
    [[nodiscard]] std::string_view directive_at(std::size_t index) const;

    /// The index of the `directive_end` of the directive that holds `index`.
    [[nodiscard]] std::size_t directive_end(std::size_t index) const;

    /// Whether the text ends inside a `/*` comment, which would swallow any text put after it.
    [[nodiscard]] bool ends_in_comment() const { return ends_in_comment_; }

private:
    [[nodiscard]] bool expects_header_name() const;

    std::string joined_; ///< The text without line continuations, which the tokens view.
    std::vector<Token> tokens_;
    bool ends_in_comment_ = false;
};

[[nodiscard]] bool is_identifier(std::string_view text);

/// Whether a directive of this name is `#if`, `#ifdef` or `#ifndef`.
[[nodiscard]] inline bool opens_condition(std::string_view directive) {
    return directive == "if" || directive == "ifdef" || directive == "ifndef";
}

/// Whether a directive of this name starts another branch of the open condition.
[[nodiscard]] inline bool continues_condition(std::string_view directive) {
    return directive == "else" || directive.starts_with("elif");
}

} // namespace ceria::detail
