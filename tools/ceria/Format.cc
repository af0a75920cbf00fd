#include "Format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tool {

namespace {

constexpr std::size_t line_width = 100;

/// Of UTF-8, in code points.
std::size_t width_of(std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; });
}

/// In the largest of the units that leaves a whole part, to three digits or so.
std::string scaled(double value, double step, const std::array<std::string_view, 4>& units) {
    std::size_t unit = 0;
    for (; value >= step && unit + 1 < units.size(); ++unit) value /= step;
    const int decimals = unit == 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
    return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

} // namespace

std::string printable(std::string_view text) {
    std::string shown;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        const std::string_view rest = text.substr(i);
        if (byte == '\n' || byte == '\t') {
            shown += byte == '\n' ? "\\n" : "\\t";
        } else if (byte < ' ' || byte == 0x7F) {
            shown += fmt::format("\\x{:02x}", byte);
        } else if (rest >= "\u0080" && rest < "\u00a0") {
            shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++i]));
        } else if (rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF")) {
            // XML forbids these two as well.
            shown += rest[2] == '\xBE' ? "\\ufffe" : "\\uffff";
            i += 2;
        } else {
            shown += text[i];
        }
    }
    return shown;
}

std::string time_text(Time time) {
    return scaled(static_cast<double>(time), 1000, {"ns", "µs", "ms", "s"});
}

std::string bytes_text(std::uint64_t bytes) {
    return scaled(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB"});
}

std::string share_text(Time part, Time whole) {
    return fmt::format("{:.0f}%", whole <= 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string count_text(std::uint64_t count, std::string_view noun) {
    std::string text = std::to_string(count);
    for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
    if (noun.empty()) return text;
    return fmt::format("{} {}{}", text, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

std::string list_text(const std::set<std::uint32_t>& numbers, std::string_view last) {
    std::string text;
    for (const std::uint32_t number : numbers)
        text += fmt::format("{}{}", text.empty() ? "" : number == *numbers.rbegin() ? last : ", ", number);
    return text;
}

std::string paragraph(std::string_view prefix, std::string_view text) {
    std::string lines;
    const std::size_t room = line_width - prefix.size();
    for (std::string start(prefix); !text.empty(); start.assign(prefix.size(), ' ')) {
        std::size_t end = text.size() <= room ? text.size() : text.rfind(' ', room);
        if (end == std::string_view::npos) end = std::min(text.find(' '), text.size());
        lines += fmt::format("{}{}\n", start, text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return lines;
}

std::string table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows) {
    std::vector<std::size_t> widths(alignment.size());
    for (const std::vector<std::string>& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(printable(row[i])));
    }
    std::string lines;
    for (const std::vector<std::string>& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string cell = printable(row[i]);
            const std::string padding(widths[i] - width_of(cell), ' ');
            lines += "  " + (alignment[i] == '<' ? cell + padding : padding + cell);
        }
        lines.erase(lines.find_last_not_of(' ') + 1);
        lines += '\n';
    }
    return lines;
}

} // namespace tool
