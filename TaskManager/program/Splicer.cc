#include "program/Splicer.h"

#include "program/HeaderSearch.h"
#include "program/LineMap.h"
#include "program/Tokens.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace ceria::detail {
namespace {

namespace fs = std::filesystem;

/// Clang's own limit.
constexpr std::size_t max_include_depth = 200;

bool is_pragma_once(const Tokens& tokens, std::size_t index) {
    return tokens.directive_at(index) == "pragma" && tokens[index + 2].text == "once";
}

/// `G` if the file starts with `#ifndef G` or `#if !defined(G)`, then `#define G`. Otherwise empty.
std::string_view opening_guard(const Tokens& tokens) {
    const std::size_t end = tokens.directive_end(0);
    if (tokens.directive_at(end + 1) != "define") return {};
    const std::string_view macro = tokens[end + 3].text;
    std::string test;
    for (std::size_t i = 1; i < end; ++i) {
        if (tokens[i].text != "(" && tokens[i].text != ")") test.append(tokens[i].text).append(" ");
    }
    const bool is_guard = test == fmt::format("ifndef {} ", macro) || test == fmt::format("if ! defined {} ", macro);
    return is_guard && tokens[0].kind == Token::Kind::directive ? macro : std::string_view{};
}

/// Whether the file closes the comments and conditions that it opens, and no others. A compiler refuses it otherwise,
/// but only where it is included, and once spliced it would change the meaning of the text around it.
bool is_whole(const Tokens& tokens) {
    std::vector<bool> has_else;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const std::string_view name = tokens.directive_at(i);
        if (opens_condition(name)) {
            has_else.push_back(false);
        } else if (continues_condition(name)) {
            if (has_else.empty() || has_else.back()) return false;
            has_else.back() = name == "else";
        } else if (name == "endif") {
            if (has_else.empty()) return false;
            has_else.pop_back();
        }
    }
    return has_else.empty() && !tokens.ends_in_comment();
}

/// A file, with what keeps it from being read twice.
struct Header {
    explicit Header(SourceFile file) : source(std::move(file)), tokens(source.text), guard(opening_guard(tokens)) {
        int depth = 0;
        bool has_included = false;
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            const std::string_view name = tokens.directive_at(i);
            if (opens_condition(name)) ++depth;
            if (name == "endif") --depth;
            const bool leaves_guard = (depth == 1 && continues_condition(name)) ||
                                      (depth == 0 && name == "endif" && tokens.directive_end(i) + 1 < tokens.size());
            if (leaves_guard) guard = {};
            has_pragma_once |= is_pragma_once(tokens, i);
            has_included |= name == "include";
            is_always_once |= is_pragma_once(tokens, i) && depth == 0 && !has_included;
        }
    }

    SourceFile source;
    Tokens tokens;
    std::string_view guard; ///< The macro of an include guard around the whole file.
    bool has_pragma_once = false;
    bool is_always_once = false;       ///< Its `#pragma once` is under no condition, and before any include.
    std::size_t number = 0;            ///< Names the macro that stands in for `#pragma once`.
    std::set<std::size_t> in_branches; ///< Where it has been spliced.
};

class Splicer {
public:
    Splicer(std::span<const fs::path> folders, bool has_system_headers)
        : search_(folders), has_system_headers_(has_system_headers) {}

    Splice run(std::span<const SourceFile> files) {
        for (const SourceFile& file : files) splice(remember(file));
        if (needs_driver() && has_embedded_files_)
            throw BuildError(obstacle_ + ", so the includes are left to the driver, which cannot read embedded files");
        return {std::move(text_), std::move(obstacle_), std::move(sure_error_)};
    }

private:
    /// How far a file has been copied to the output.
    struct Cursor {
        const SourceFile& source;
        std::size_t offset = 0;
        std::size_t line = 1;
    };

    /// An `#if` that is open in one file.
    struct Condition {
        bool is_guard;
        std::size_t splices_before;
    };

    Header& remember(const SourceFile& file) {
        // Two libraries may have embedded different files under one name.
        const auto [place, is_new] =
            headers_.try_emplace(file.embedded ? file.name + '\0' + file.text : file.name, file);
        if (is_new) place->second.number = headers_.size();
        if (!is_whole(place->second.tokens)) leave_to_driver(file.name, "a comment or an #if is not balanced");
        has_embedded_files_ |= file.embedded != nullptr;
        return place->second;
    }

    static std::string place_of(const SourceFile& source, const Token& token) {
        const auto before = std::string_view(source.text).substr(0, token.begin);
        return fmt::format("{}:{}", source.name, 1 + std::ranges::count(before, '\n'));
    }

    [[nodiscard]] bool needs_driver() const { return !obstacle_.empty(); }

    void leave_to_driver(std::string_view place, std::string_view why) {
        if (!needs_driver()) obstacle_ = fmt::format("{}: {}", place, why);
    }

    /// A guard stops being one when something else defines or undefines its macro.
    [[nodiscard]] bool has_sound_guard(const Header& header) const {
        if (header.guard.empty() || undefined_.contains(header.guard)) return false;
        const auto definers = definers_.find(header.guard);
        return definers == definers_.end() || definers->second == std::set<const Header*>{&header};
    }

    /// Whether the compiler, if it comes here, has read the header and would skip it. Leaving those out is what ends
    /// cycles and keeps diamonds from doubling the text at each level.
    [[nodiscard]] bool is_redundant(const Header& header) const {
        const bool is_once = header.is_always_once || (!header.guard.empty() && !undefined_.contains(header.guard));
        return is_once && std::ranges::any_of(branches_, [&](std::size_t b) { return header.in_branches.contains(b); });
    }

    static void skip_to(Cursor& cursor, std::size_t offset) {
        const auto text = std::string_view(cursor.source.text).substr(cursor.offset, offset - cursor.offset);
        cursor.line += std::ranges::count(text, '\n');
        cursor.offset += text.size();
    }

    void copy_to(Cursor& cursor, std::size_t offset) {
        text_.append(cursor.source.text, cursor.offset, offset - cursor.offset);
        skip_to(cursor, offset);
    }

    /// Puts `text` in place of some tokens, and keeps the count of lines.
    void replace(Cursor& cursor, const Token& first, const Token& last, std::string_view text) {
        copy_to(cursor, first.begin);
        const std::size_t line = cursor.line;
        skip_to(cursor, last.end);
        text_ += text;
        for (std::size_t i = line; i < cursor.line; ++i) text_ += " \\\n";
    }

    void splice(Header& header) { // NOLINT(misc-no-recursion): bounded by max_include_depth
        header.in_branches.insert(branches_.back());
        open_files_.push_back(&header);
        ++splices_;
        if (header.has_pragma_once) text_ += fmt::format("#ifndef ceria_once_{}\n", header.number);
        text_ += line_directive(1, header.source.name);

        Cursor cursor{header.source};
        std::vector<Condition> conditions;
        const std::size_t outer_branches = branches_.size();
        const Tokens& tokens = header.tokens;
        for (std::size_t i = 0; i < tokens.size() && !needs_driver(); ++i) {
            if (tokens[i].text == "__has_include") answer_has_include(cursor, tokens, i);
            const std::string_view name = tokens.directive_at(i);
            if (name.empty()) continue;
            const Token end = tokens[tokens.directive_end(i)];
            if (name == "include") {
                include(cursor, tokens[i], tokens[i + 2], end);
                i = tokens.directive_end(i);
            } else if (name == "include_next" || name == "import" || name == "embed") {
                leave_to_driver(place_of(header.source, tokens[i]), fmt::format("it has #{}", name));
            } else if (name == "define") {
                definers_[tokens[i + 2].text].insert(&header);
            } else if (name == "undef") {
                undefined_.insert(tokens[i + 2].text);
            } else if (is_pragma_once(tokens, i)) {
                replace(cursor, tokens[i], end, fmt::format("#define ceria_once_{}", header.number));
                i = tokens.directive_end(i);
            } else if (opens_condition(name)) {
                // An include guard is not counted as a condition: its text is either read now, or was read before.
                conditions.push_back({i == 0 && has_sound_guard(header), splices_});
                if (!conditions.back().is_guard) branches_.push_back(++last_branch_);
            } else if (name == "endif" || continues_condition(name)) {
                for (; tokens[i].kind != Token::Kind::directive_end; ++i) {
                    if (tokens[i].text == "__has_include") answer_has_include(cursor, tokens, i);
                }
                leave_branch(cursor, conditions, name == "endif", end);
            }
        }
        copy_to(cursor, header.source.text.size());
        if (header.has_pragma_once) text_ += "#endif\n";
        branches_.resize(outer_branches);
        open_files_.pop_back();
        check_size();
    }

    void leave_branch(Cursor& cursor, std::vector<Condition>& conditions, bool is_last, const Token& end) {
        // If the branch was inactive, the compiler counted the spliced lines and ignored their `#line`.
        if (conditions.back().splices_before != splices_) {
            copy_to(cursor, end.begin + 1);
            text_ += line_directive(cursor.line, cursor.source.name);
        }
        if (!conditions.back().is_guard) branches_.pop_back();
        if (is_last) {
            conditions.pop_back();
        } else {
            branches_.push_back(++last_branch_);
        }
    }

    // NOLINTNEXTLINE(misc-no-recursion): bounded by max_include_depth
    void include(Cursor& cursor, const Token& start, const Token& name, const Token& end) {
        if (!is_header_name(name)) {
            leave_to_driver(place_of(cursor.source, start), "the header is named by a macro");
            return;
        }
        if (has_system_headers_ && !search_.has(name.text, cursor.source)) return;
        Header* header = nullptr;
        try {
            header = &load(name.text, cursor.source);
        } catch (const BuildError& error) {
            if (branches_.size() == 1 && sure_error_.empty())
                sure_error_ = fmt::format("{}: {}", place_of(cursor.source, start), error.what());
            replace(cursor, start, end, "#error " + string_literal(error.what()));
            return;
        }
        if (is_redundant(*header)) {
            replace(cursor, start, end, "");
        } else if (std::ranges::count(open_files_, header) != 0 || open_files_.size() == max_include_depth) {
            leave_to_driver(place_of(cursor.source, start), "headers without guards include each other");
        } else {
            copy_to(cursor, start.begin);
            skip_to(cursor, end.begin + 1);
            splice(*header);
            text_ += line_directive(cursor.line, cursor.source.name);
        }
    }

    Header& load(std::string_view literal, const SourceFile& includer) {
        Header*& header = found_[{&includer, literal}];
        if (header == nullptr) header = &remember(search_.read(literal, includer));
        return *header;
    }

    /// The compiler is given no folders, so its own answer would be wrong.
    void answer_has_include(Cursor& cursor, const Tokens& tokens, std::size_t index) {
        if (!tokens[index].in_directive || tokens[index + 1].text != "(") return;
        if (tokens.directive_at(index - 2) == "define") return;
        if (!is_header_name(tokens[index + 2]) || tokens[index + 3].text != ")") {
            leave_to_driver(place_of(cursor.source, tokens[index]), "the header is named by a macro");
            return;
        }
        const bool is_found = search_.has(tokens[index + 2].text, cursor.source);
        if (is_found || !has_system_headers_)
            replace(cursor, tokens[index], tokens[index + 3], is_found ? " 1 " : " 0 ");
    }

    void check_size() {
        if (text_.size() <= max_source_bytes || needs_driver() || open_files_.empty()) return;
        const std::string& name = open_files_.front()->source.name;
        if (branches_.size() == 1) {
            throw BuildError(fmt::format("{} has over {} MiB with its includes; check that its headers have guards",
                                         name, max_source_bytes >> 20));
        }
        // Under a condition, the compiler may read far less than was spliced.
        leave_to_driver(name, fmt::format("the includes of all its branches have over {} MiB", max_source_bytes >> 20));
    }

    HeaderSearch search_;
    bool has_system_headers_;
    std::map<std::string, Header> headers_;
    std::map<std::pair<const SourceFile*, std::string_view>, Header*> found_;
    std::map<std::string_view, std::set<const Header*>> definers_;
    std::set<std::string_view> undefined_;
    std::vector<const Header*> open_files_;
    std::vector<std::size_t> branches_{0}; ///< Each branch has its own number. These enclose the current place.
    std::size_t last_branch_ = 0;
    std::size_t splices_ = 0;
    std::string text_;
    std::string obstacle_;
    std::string sure_error_;
    bool has_embedded_files_ = false;
};

} // namespace

Splice splice_includes(std::span<const SourceFile> files, std::span<const fs::path> folders, bool has_system_headers) {
    return Splicer(folders, has_system_headers).run(files);
}

} // namespace ceria::detail
