#include "MatrixMarket.h"

#include "LineReader.h"
#include "common/Files.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <stdexcept>

namespace conjugate_gradient {
namespace {

/// The most rows, columns or entries in a file. With their mirror images, the entries can still be counted in 32 bits.
constexpr std::uint32_t largest_size = 1'000'000'000;

using Words = std::vector<std::string_view>;

/// What the banner and the line of sizes say.
struct Header {
    bool is_array = false;
    bool has_integers = false;
    bool is_symmetric = false; ///< Only one triangle is stored.
    std::uint32_t rows = 0;
    std::uint32_t columns = 0;
    std::uint64_t entries = 0;
};

/// The start of a text in quotes, with control characters and broken UTF-8 escaped.
std::string excerpt(std::string_view text) {
    constexpr std::size_t most = 40;
    return fmt::format("{:?}{}", text.substr(0, most), text.size() > most ? "..." : "");
}

/// Replaces `words`, whose memory serves line after line.
void split(std::string_view line, Words& words) {
    const auto is_space = [](char letter) { return letter == ' ' || letter == '\t'; };
    words.clear();
    const auto* end = line.begin();
    while (true) {
        const auto* const begin = std::find_if_not(end, line.end(), is_space);
        if (begin == line.end()) return;
        end = std::find_if(begin, line.end(), is_space);
        words.emplace_back(begin, end);
    }
}

/// Finds the words of the next line that is neither blank nor a comment. Returns false at the end of the file.
bool next_words(LineReader& lines, Words& words) {
    while (const auto line = lines.next()) {
        split(*line, words);
        if (!words.empty() && !words[0].starts_with('%')) return true;
    }
    return false;
}

void expect_words(const LineReader& lines, const Words& words, std::size_t count, std::string_view form) {
    if (words.size() == count) return;
    lines.refuse(fmt::format("expected \"{}\", but there are too {} words in {}", form,
                             words.size() < count ? "few" : "many",
                             excerpt({words.front().begin(), words.back().end()})));
}

/// `std::from_chars` takes no plus sign.
std::string_view without_plus(std::string_view word) {
    return word.starts_with('+') && !word.starts_with("+-") ? word.substr(1) : word;
}

std::uint32_t parse_count(const LineReader& lines, std::string_view word, std::string_view what, std::uint32_t least,
                          std::uint32_t most) {
    const std::string_view digits = without_plus(word);
    std::uint32_t count = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
    if (error != std::errc{} || end != digits.end() || count < least || count > most) {
        lines.refuse(fmt::format("{} must be an integer from {} to {}, not {}", what, least, most, excerpt(word)));
    }
    return count;
}

/// Fortran writes a double as 1.5D+03, and drops the letter before an exponent of three digits, as in 1.5-103.
std::string with_c_exponent(std::string_view word) {
    std::string number(word);
    const std::size_t exponent = number.find_first_of("EeDd+-", 1);
    if (exponent == std::string::npos) return number;
    if (number[exponent] != '+' && number[exponent] != '-') {
        number[exponent] = 'e';
    } else if (number.size() == exponent + 4 && number.find('.') < exponent) {
        number.insert(exponent, 1, 'e');
    }
    return number;
}

double parse_value(const LineReader& lines, std::string_view word, const Header& header) {
    double value = 0;
    const auto parse = [&](std::string_view number) {
        const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
        return end == number.end() ? error : std::errc::invalid_argument;
    };
    std::errc error = parse(without_plus(word));
    if (error == std::errc::invalid_argument) error = parse(with_c_exponent(without_plus(word)));

    if (error == std::errc::result_out_of_range) lines.refuse(excerpt(word) + " is outside the range of a double");
    if (error != std::errc{}) lines.refuse(excerpt(word) + " is not a number");
    if (!std::isfinite(value)) lines.refuse(excerpt(word) + " is not a finite number");
    if (header.has_integers && value != std::trunc(value)) {
        lines.refuse(excerpt(word) + " is not an integer, as the banner says the values are");
    }
    return value;
}

/// The first line that is not blank, in lower case and without a byte-order mark.
std::string read_banner(LineReader& lines) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    while (auto line = lines.next()) {
        if (line->starts_with("\x1f\x8b")) lines.refuse("the file is compressed: unpack it with gunzip");
        if (line->starts_with("\xff\xfe") || line->starts_with("\xfe\xff")) {
            lines.refuse("the file is in UTF-16: save it as ASCII or UTF-8");
        }
        if (line->starts_with(byte_order_mark)) line->remove_prefix(byte_order_mark.size());
        if (line->find_first_not_of(" \t") == std::string_view::npos) continue;
        std::string banner(*line);
        for (char& letter : banner) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        return banner;
    }
    lines.refuse("the file is empty");
}

Header parse_banner(const LineReader& lines, std::string_view banner) {
    Words words;
    split(banner, words);
    if (words[0] != "%%matrixmarket") lines.refuse("not a Matrix Market file: it must start with %%MatrixMarket");
    expect_words(lines, words, 5, "%%MatrixMarket matrix FORMAT FIELD SYMMETRY");
    const auto choice = [&](std::size_t i, std::string_view what, std::initializer_list<std::string_view> allowed) {
        if (std::ranges::find(allowed, words[i]) == allowed.end()) {
            lines.refuse(fmt::format("the {} must be {}, not {}", what, fmt::join(allowed, " or "), excerpt(words[i])));
        }
        return words[i];
    };
    choice(1, "object", {"matrix"});
    return {.is_array = choice(2, "format", {"coordinate", "array"}) == "array",
            .has_integers = choice(3, "field", {"real", "double", "integer"}) == "integer",
            .is_symmetric = choice(4, "symmetry", {"general", "symmetric"}) == "symmetric"};
}

Header read_header(LineReader& lines) {
    Header header = parse_banner(lines, read_banner(lines));
    Words words;
    if (!next_words(lines, words)) lines.refuse("the file ends before its line of sizes");
    expect_words(lines, words, header.is_array ? 2 : 3, header.is_array ? "ROWS COLUMNS" : "ROWS COLUMNS ENTRIES");
    header.rows = parse_count(lines, words[0], "the number of rows", 1, largest_size);
    header.columns = parse_count(lines, words[1], "the number of columns", 1, largest_size);
    if (header.is_symmetric && header.rows != header.columns) {
        lines.refuse(
            fmt::format("the matrix is {} x {}, not square as a symmetric one is", header.rows, header.columns));
    }
    if (header.is_array) {
        const std::uint64_t rows = header.rows;
        header.entries = header.is_symmetric ? rows * (rows + 1) / 2 : rows * header.columns;
        if (header.entries > largest_size) {
            lines.refuse(fmt::format("the array has {} entries, and the limit is {}", header.entries, largest_size));
        }
    } else {
        header.entries = parse_count(lines, words[2], "the number of entries", 0, largest_size);
    }
    return header;
}

/// An array lists its values down each column. A symmetric one starts each column at the diagonal.
Entry parse_array_entry(const LineReader& lines, const Words& words, const Header& header, const Entry* previous) {
    expect_words(lines, words, 1, "VALUE");
    const double value = parse_value(lines, words[0], header);
    if (previous == nullptr) return {0, 0, value};
    if (previous->row + 1 < header.rows) return {previous->row + 1, previous->column, value};
    return {header.is_symmetric ? previous->column + 1 : 0, previous->column + 1, value};
}

Entry parse_coordinate_entry(const LineReader& lines, const Words& words, const Header& header) {
    expect_words(lines, words, 3, "ROW COLUMN VALUE");
    return {parse_count(lines, words[0], "the row", 1, header.rows) - 1,
            parse_count(lines, words[1], "the column", 1, header.columns) - 1, parse_value(lines, words[2], header)};
}

/// The entries as the file lists them. No room is reserved, since the header may promise more than the file holds.
std::vector<Entry> read_entries(LineReader& lines, const Header& header) {
    std::vector<Entry> entries;
    bool has_lower = false;
    bool has_upper = false;
    for (Words words; next_words(lines, words);) {
        if (entries.size() == header.entries) {
            lines.refuse(fmt::format("there are more entries than the {} that the header promises", header.entries));
        }
        const Entry entry = header.is_array
                                ? parse_array_entry(lines, words, header, entries.empty() ? nullptr : &entries.back())
                                : parse_coordinate_entry(lines, words, header);
        has_lower = has_lower || entry.row > entry.column;
        has_upper = has_upper || entry.row < entry.column;
        // The format asks for the lower triangle. The upper one alone is as clear, but both might be meant to add up.
        if (header.is_symmetric && has_lower && has_upper) {
            lines.refuse("a symmetric file lists one triangle, but this has entries in both: call it general");
        }
        entries.push_back(entry);
    }
    if (entries.size() < header.entries) {
        lines.refuse(fmt::format("the file ends after {} of its {} entries", entries.size(), header.entries));
    }
    return entries;
}

void add_mirror_images(std::vector<Entry>& entries) {
    const std::size_t listed = entries.size();
    entries.reserve(2 * listed);
    for (std::size_t i = 0; i < listed; ++i) {
        const auto [row, column, value] = entries[i];
        if (row != column) entries.push_back({column, row, value});
    }
}

} // namespace

Matrix read_matrix(const std::string& path) {
    LineReader lines(path);
    const Header header = read_header(lines);
    if (header.rows != header.columns) {
        lines.refuse(fmt::format("the matrix is {} x {}, not square", header.rows, header.columns));
    }
    std::vector<Entry> entries = read_entries(lines, header);
    if (header.is_symmetric) add_mirror_images(entries);
    return assemble(header.rows, std::move(entries));
}

std::vector<double> read_vector(const std::string& path, std::size_t rows) {
    LineReader lines(path);
    const Header header = read_header(lines);
    if (header.rows != rows || header.columns != 1) {
        lines.refuse(fmt::format("the vector is {} x {}, but must be {} x 1", header.rows, header.columns, rows));
    }
    std::vector<double> vector(rows);
    for (const Entry& entry : read_entries(lines, header)) {
        vector[entry.row] += entry.value;
        if (!std::isfinite(vector[entry.row])) {
            throw std::runtime_error(fmt::format("{}: the sum of the entries in row {} overflows",
                                                 example::input_name(path), entry.row + 1));
        }
    }
    return vector;
}

std::string format_vector(std::span<const double> vector) {
    std::string text = fmt::format("%%MatrixMarket matrix array real general\n{} 1\n", vector.size());
    for (const double value : vector) fmt::format_to(std::back_inserter(text), "{}\n", value);
    return text;
}

} // namespace conjugate_gradient
