#pragma once

#include "program/Tokens.h"

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

namespace ceria::detail {

/// A source's functions and macros, and the words that each of them uses. It goes by names alone, so the definitions of
/// one name in all branches count as one.
class Outline {
public:
    /// Stands for all the text that is in no function and no macro, such as types, and functions that a macro makes.
    static constexpr std::string_view loose{};
    /// A macro that pastes tokens uses this word, and so could use any.
    static constexpr std::string_view pasting = "##";

    /// The tokens outlive it.
    explicit Outline(const Tokens& tokens);

    /// Whether it is sure where each function ends: braces pair up within each macro and each branch of a condition.
    [[nodiscard]] bool is_sure() const { return is_sure_; }
    [[nodiscard]] bool is_function(std::string_view name) const { return functions_.contains(name); }
    /// Whether the token is a function's name in its definition or its prototype.
    [[nodiscard]] bool is_in_header(std::size_t index) const { return headers_.contains(index); }

    /// Those that use a sought word, directly or through others.
    [[nodiscard]] std::set<std::string_view> users_of(const std::function<bool(std::string_view)>& is_sought) const;

private:
    void read_macros(const Tokens& tokens);
    [[nodiscard]] bool may_be_declared(const Tokens& tokens, std::size_t index) const;
    void read_functions(const Tokens& tokens);

    std::map<std::string_view, std::set<std::string_view>> users_; ///< By word.
    std::set<std::string_view> macros_;
    std::set<std::string_view> functions_; ///< Those with a body.
    std::set<std::size_t> headers_;
    bool is_sure_ = true;
};

/// The index of the token that closes the bracket at `open`. Nothing if a directive between them is anything but part
/// of a whole condition.
std::optional<std::size_t> closing_parenthesis(const Tokens& tokens, std::size_t open);

/// The index of the token that follows a parameter list and its attributes.
std::optional<std::size_t> after_header(const Tokens& tokens, std::optional<std::size_t> close);

} // namespace ceria::detail
