#include "program/BuildOptions.h"

#include "program/Tokens.h"

#include <ceria/Error.h>

#include <fmt/format.h>

#include <optional>

namespace ceria::detail {
namespace {

/// Nothing if a quote is left open.
std::optional<std::vector<std::string>> split_words(std::string_view options) {
    std::vector<std::string> words(1);
    bool in_double = false;
    bool in_single = false;
    for (std::size_t i = 0; i < options.size(); ++i) {
        const char c = options[i];
        const std::string_view rest = options.substr(i);
        if (rest.starts_with("\\\"")) {
            words.back() += options[++i];
        } else if (in_single && (rest.starts_with("\\'") || rest.starts_with("\\\\"))) {
            words.back() += rest.substr(0, 2);
            ++i;
        } else if (c == '"' && !in_single) {
            in_double = !in_double;
        } else if (static_cast<unsigned char>(c) > ' ') {
            // A lone apostrophe, as in a folder's name, is an ordinary character.
            if (c == '\'' && !in_double) in_single = !in_single && words.back().ends_with('=');
            words.back() += c;
        } else if (in_double || in_single) {
            words.back() += ' ';
        } else if (!words.back().empty()) {
            words.emplace_back();
        }
    }
    if (in_double || in_single) return std::nullopt;
    if (words.back().empty()) words.pop_back();
    return words;
}

std::string definition_of(std::string_view option) {
    const std::size_t equals = option.find('=');
    const std::string_view value = equals == std::string_view::npos ? "1" : option.substr(equals + 1);
    return fmt::format("#define {} {}", option.substr(0, equals), value);
}

Api api_of_language(std::string_view language, std::string_view options, std::string_view source_name) {
    std::vector<std::string_view> known;
    for (const Api api : all_apis) {
        if (facts_of(api).language == language) return api;
        known.push_back(facts_of(api).language);
    }
    throw BuildError(
        fmt::format("{}: -x takes {}, in the options `{}`", source_name, fmt::join(known, " or "), options));
}

} // namespace

BuildOptions parse_build_options(std::string_view options, std::string_view source_name) {
    const auto words = split_words(options);
    if (!words) throw BuildError(fmt::format("{}: a quote is not closed in the options `{}`", source_name, options));

    BuildOptions parsed;
    std::string includes;
    // Neither an open comment nor a final backslash may swallow the lines that follow.
    const auto line = [&](const std::string& directive) {
        if (Tokens(directive).ends_in_comment()) {
            throw BuildError(fmt::format("{}: a comment is not closed in the options `{}`", source_name, options));
        }
        return directive + (directive[directive.find_last_not_of(' ')] == '\\' ? "\n\n" : "\n");
    };
    for (auto word = words->begin(); word != words->end(); ++word) {
        const std::string flag = *word == "-include" || *word == "-x" ? *word : word->substr(0, 2);
        if (flag != "-I" && flag != "-D" && flag != "-U" && flag != "-include" && *word != "-x") {
            parsed.rest += (parsed.rest.empty() ? "" : " ") + *word;
            continue;
        }
        std::string value = word->substr(flag.size());
        if (value.empty()) {
            if (++word == words->end()) {
                throw BuildError(fmt::format("{}: {} lacks its value in the options `{}`", source_name, flag, options));
            }
            value = *word;
        }
        if (flag == "-x") parsed.api = api_of_language(value, options, source_name);
        if (flag == "-I") parsed.include_folders.emplace_back(value);
        if (flag == "-D") parsed.definitions += line(definition_of(value));
        if (flag == "-U") parsed.definitions += line("#undef " + value);
        if (flag == "-include") includes += line(fmt::format("#include \"{}\"", value));
    }
    parsed.definitions += includes;
    return parsed;
}

} // namespace ceria::detail
