#include "Numbers.h"

#include <ceria/ceria.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace bitonic_sort {
namespace {

constexpr std::size_t piece_bytes = std::size_t{1} << 20;
constexpr std::size_t piece_numbers = std::size_t{1} << 17;

constexpr bool ends_line(char letter) {
    return letter == '\n' || letter == '\r';
}

/// Also takes off no-break spaces, and the byte-order marks that joined files leave at the start of a line.
std::string_view trim(std::string_view line) {
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    if (!line.empty() && (is_digit(line.front()) || line.front() == '-') && is_digit(line.back())) return line;
    for (std::size_t before = 0; before != line.size();) {
        before = line.size();
        for (const std::string_view space : {" ", "\t", "\v", "\f", "\u00a0", "\ufeff"}) {
            if (line.starts_with(space)) line.remove_prefix(space.size());
            if (line.ends_with(space)) line.remove_suffix(space.size());
        }
    }
    return line;
}

/// Whole lines of the text, and what a task found in them.
struct Piece {
    std::string_view text;
    std::vector<std::uint32_t> bits = {};
    std::string_view first_negative = {};
    std::string_view first_unsigned = {}; ///< It is too large for a signed integer.
    std::string_view latest = {};
    std::string_view problem = {}; ///< What is wrong with the latest line, if anything.
};

/// Returns the line's problem.
std::string_view add_line(Piece& piece, std::string_view line) {
    const bool plus = line.size() > 1 && line[0] == '+' && line[1] != '-';
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(line.data() + (plus ? 1 : 0), line.data() + line.size(), number);
    if (error == std::errc::invalid_argument || end != line.data() + line.size()) return "is not an integer";
    if (error != std::errc{} || number < INT32_MIN || number > UINT32_MAX) return "does not fit in 32 bits";
    if (piece.first_negative.empty() && number < 0) piece.first_negative = line;
    if (piece.first_unsigned.empty() && number > INT32_MAX) piece.first_unsigned = line;
    piece.bits.push_back(static_cast<std::uint32_t>(number));
    return {};
}

void parse_piece(Piece& piece) {
    for (std::string_view rest = piece.text; !rest.empty() && piece.problem.empty();) {
        const std::size_t size = std::find_if(rest.begin(), rest.end(), ends_line) - rest.begin();
        piece.latest = trim(rest.substr(0, size));
        if (!piece.latest.empty()) piece.problem = add_line(piece, piece.latest);
        rest.remove_prefix(std::min(size + 1, rest.size()));
    }
}

std::vector<Piece> cut_into_pieces(std::string_view text) {
    std::vector<Piece> pieces;
    while (!text.empty()) {
        const auto* const from = text.begin() + std::min(piece_bytes, text.size());
        pieces.push_back({{text.begin(), std::find_if(from, text.end(), ends_line)}});
        text.remove_prefix(pieces.back().text.size());
    }
    return pieces;
}

/// The number of a line that lies within `text`.
std::size_t number_of(std::string_view line, std::string_view text) {
    std::size_t number = 1;
    for (const char* at = text.data(); at != line.data(); ++at) {
        if (*at == '\n' || (*at == '\r' && at[1] != '\n')) ++number;
    }
    return number;
}

/// The start of a line in quotes, with control characters and broken UTF-8 escaped.
std::string quoted(std::string_view line) {
    constexpr std::size_t most = 40;
    return fmt::format("{:?}{}", line.substr(0, most), line.size() > most ? "..." : "");
}

} // namespace

Numbers parse_numbers(ceria::TaskManager& manager, std::string_view text, const std::string& name) {
    std::vector<Piece> pieces = cut_into_pieces(text);
    ceria::TaskGroup tasks(manager);
    for (Piece& piece : pieces) tasks.create_task(parse_piece, ceria::inout(piece)).spawn();
    tasks.wait();

    const auto refuse = [&](std::string_view line, std::string_view problem) {
        throw std::runtime_error(fmt::format("{}:{}: {} {}", name, number_of(line, text), quoted(line), problem));
    };
    std::size_t count = 0;
    std::string_view negative;
    std::string_view large;
    for (const Piece& piece : pieces) {
        if (!piece.problem.empty()) refuse(piece.latest, piece.problem);
        if (negative.empty()) negative = piece.first_negative;
        if (large.empty()) large = piece.first_unsigned;
        count += piece.bits.size();
    }
    if (!negative.empty() && !large.empty()) {
        refuse(large,
               fmt::format("does not fit in 32 bits with a sign, and line {} is negative", number_of(negative, text)));
    }

    Numbers numbers{std::vector<std::int32_t>(count), large.empty() ? 0 : -std::int64_t{INT32_MIN}};
    auto key = numbers.keys.begin();
    for (const Piece& piece : pieces) {
        key = std::transform(piece.bits.begin(), piece.bits.end(), key,
                             [&](std::uint32_t bits) { return static_cast<std::int32_t>(bits - numbers.offset); });
    }
    return numbers;
}

std::string format_numbers(ceria::TaskManager& manager, const Numbers& numbers) {
    std::vector<std::string> pieces((numbers.keys.size() + piece_numbers - 1) / piece_numbers);
    const auto format_pieces = [&](const ceria::Block& block) {
        for (std::size_t piece = block.begin(); piece < block.end(); ++piece) {
            const std::size_t end = std::min(numbers.keys.size(), (piece + 1) * piece_numbers);
            for (std::size_t i = piece * piece_numbers; i < end; ++i) {
                const fmt::format_int digits(numbers.keys[i] + numbers.offset);
                pieces[piece].append(digits.data(), digits.size()).push_back('\n');
            }
        }
    };
    manager.create_task(format_pieces).NDrange({pieces.size()}, {1}).spawn().wait();

    std::size_t size = 0;
    for (const std::string& piece : pieces) size += piece.size();
    std::string text;
    text.reserve(size);
    for (const std::string& piece : pieces) text += piece;
    return text;
}

} // namespace bitonic_sort
