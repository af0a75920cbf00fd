#include "program/fuzz/Invariants.h"

#include "program/BuiltInTypes.h"
#include "program/CastAlignment.h"
#include "program/LineMap.h"
#include "program/ProgramVariables.h"
#include "program/Rewriter.h"
#include "program/TypeProbe.h"
#include "support/Bytes.h"

#include <ceria/Error.h>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>

namespace ceria::test {
namespace {

using namespace detail;

std::optional<KernelSource> read(const Input& input, const TempFolder& folder) {
    for (std::size_t i = 0; i < file_names.size(); ++i) {
        // Some file systems flush a file that is overwritten.
        std::filesystem::remove(folder.path() / file_names[i]);
        folder.write(file_names[i], input.files[i]);
    }
    try {
        return read_kernel_file(folder.path() / file_names[0], input.options, std::array{folder.path()});
    } catch (const BuildError& error) {
        const std::string_view message = error.what();
        expect(message.find(file_names[0]) != std::string::npos || message.find("<options>") != std::string::npos,
               "a refusal names the source");
        return std::nullopt;
    }
}

void check_windows_form(Input input, const std::optional<KernelSource>& source, const TempFolder& folder) {
    for (std::string& text : input.files) {
        if (text.find_first_of("\r\xEF\xFE") != std::string::npos) return;
        text = "\xEF\xBB\xBF" + boost::replace_all_copy(text, "\n", "\r\n");
    }
    expect(read(input, folder) == source, "byte-order marks and CRLF change nothing");
}

void check_tokens(std::string_view text, const Tokens& tokens) {
    std::size_t end = 0;
    bool in_directive = false;
    for (const Token& token : tokens) {
        expect(end <= token.begin && token.begin <= token.end && token.end <= text.size(), "tokens are in order");
        end = token.end;
        const std::string_view bytes = text.substr(token.begin, token.end - token.begin);
        expect(bytes == token.text || bytes.find('\n') != std::string::npos, "a token's offsets are those of its text");
        expect(!(in_directive && token.kind == Token::Kind::directive), "directives do not nest");
        in_directive |= token.kind == Token::Kind::directive;
        expect(token.in_directive == in_directive, "a token knows whether it is in a directive");
        in_directive &= token.kind != Token::Kind::directive_end;
    }
    expect(!in_directive, "each directive ends");
}

bool sets_lines(const std::string& file) {
    return std::ranges::count(Tokens(boost::replace_all_copy(boost::replace_all_copy(file, "\r\n", "\n"), "\r", "\n")),
                              "line", &Token::text) != 0;
}

bool is_marker(const Token& token) {
    return token.text.starts_with(marker_prefix) && !token.in_directive;
}

/// Checks that a compiler's log would give each marker's own file and line.
void check_lines(std::string_view text, const Tokens& tokens, const TempFolder& folder, Tally& tally) {
    const LineMap map(text);
    std::size_t line = 1;
    std::size_t counted = 0;
    for (const Token& token : tokens) {
        if (!is_marker(token)) continue;
        line += std::ranges::count(text.substr(counted, token.begin - counted), '\n');
        counted = token.begin;
        const std::string_view place = token.text.substr(marker_prefix.size());
        const std::filesystem::path file = folder.path() / file_names.at(place.front() - '0');
        if (const std::string logged = map.translate(fmt::format("<kernel>:{}", line));
            logged != fmt::format("{}:{}", file.string(), place.substr(2))) {
            throw std::logic_error(fmt::format("{} keeps its file and line, and is not at {}", token.text, logged));
        }
        ++tally.markers;
    }
}

/// The directives that open a condition, less those that close one.
std::ptrdiff_t open_conditions(const Tokens& tokens) {
    std::ptrdiff_t open = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        open += opens_condition(tokens.directive_at(i)) ? 1 : tokens.directive_at(i) == "endif" ? -1 : 0;
    }
    return open;
}

/// How deep the text ends in parentheses, those of directives aside.
std::ptrdiff_t open_parentheses(const Tokens& tokens) {
    std::ptrdiff_t open = 0;
    for (const Token& token : tokens)
        open += token.in_directive ? 0 : token.text == "(" ? 1 : token.text == ")" ? -1 : 0;
    return open;
}

std::vector<Signature> rewritable_kernels(const Rewriter& rewriter) {
    std::vector<Signature> kernels;
    for (const auto& [name, space] : {std::pair("k", AddressSpace::global), {"other", AddressSpace::constant}}) {
        Signature kernel;
        kernel.name = name;
        KernelParameter& parameter = kernel.parameters.emplace_back();
        parameter.name = "x";
        parameter.type_name = "real";
        parameter.space = space;
        if (rewriter.obstacle(kernel).empty()) kernels.push_back(kernel);
    }
    return kernels;
}

void check_rewrite(const Tokens& before, const Tokens& after, std::span<const Signature> kernels) {
    expect(open_conditions(after) == open_conditions(before), "the rewrite leaves the conditions whole");
    expect(open_parentheses(after) == open_parentheses(before), "the rewrite leaves the parentheses whole");
    std::size_t prologues = 0;
    for (std::size_t i = 0; i < after.size(); ++i) {
        if (after[i].text == "ceria__at0" && after[i - 1].text == "{") {
            expect(!after[i].in_directive, "a prologue is not part of a directive");
            ++prologues;
        }
        if (after[i + 1].text != "(" || std::ranges::count(kernels, after[i].text, &Signature::name) == 0) continue;
        expect(after[i + 2].text == "__global", "every header of a rewritten kernel is edited");
    }
    expect(prologues >= kernels.size(), "every rewritten kernel has a prologue");
}

} // namespace

std::optional<KernelSource> examine(const Input& input, const TempFolder& folder, Tally& tally) {
    check_tokens(input.files[0], Tokens(input.files[0]));
    std::optional<KernelSource> source = read(input, folder);
    check_windows_form(input, source, folder);
    if (!source) {
        ++tally.refused;
        return source;
    }
    ++(source->is_complete ? tally.spliced : tally.left_to_driver);

    const Tokens tokens(source->text);
    check_tokens(source->text, tokens);
    const bool keeps_lines = std::ranges::none_of(input.files, sets_lines);
    if (keeps_lines) check_lines(source->text, tokens, folder, tally);
    expect(LineMap(source->text).translate("error: x\n") == "error: x\n", "a log without places stays as it is");
    if (!source->is_complete) return source;

    for (std::size_t i = 0; i < tokens.size(); ++i) {
        expect(tokens.directive_at(i) != "include", "a complete source includes nothing");
    }
    const std::uint32_t alignment = cast_alignment(tokens);
    expect(std::has_single_bit(alignment) && alignment <= widest_alignment, "an alignment is one that types have");
    static_cast<void>(declares_program_variable(tokens));

    const Rewriter rewriter(source->text, tokens, true);
    const std::vector<Signature> kernels = rewritable_kernels(rewriter);
    if (kernels.empty()) return source;
    ++tally.rewritten;
    for (const Launches launches : {Launches::lone_and_layered, Launches::flat}) {
        const std::string text =
            rewriter.rewrite(kernels, launches) + TypeProbe(std::vector<std::string>{"real"}).text(tokens);
        const Tokens rewritten(text);
        check_rewrite(tokens, rewritten, kernels);
        expect(std::ranges::count(rewritten, TypeProbe::kernel_name, &Token::text) == 1,
               "the source leaves the probe alone");
        if (keeps_lines) check_lines(text, rewritten, folder, tally);
    }
    return source;
}

} // namespace ceria::test
