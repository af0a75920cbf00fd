#include "Table.h"

#include <fmt/core.h>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace word_count {

std::string printable(std::string_view name) {
    if (!name.empty() && name.find('\n') == std::string_view::npos) return std::string(name);

    std::string quoted = "'";
    bool escaping = false; // Inside $'...', not '...'.
    for (const char letter : name) {
        if (letter == '\n') {
            quoted += escaping ? R"(\n)" : R"('$'\n)";
        } else if (letter == '\'') {
            quoted += R"('\'')";
        } else {
            if (escaping) quoted += "''";
            quoted += letter;
        }
        escaping = letter == '\n';
    }
    return quoted + "'";
}

Table::Table(std::span<const std::string> files) {
    constexpr std::size_t width_for_unknown_size = 7;
    std::uint64_t known_bytes = 0;
    for (const std::string& file : files) {
        struct stat status {};
        if ((file == "-" ? fstat(STDIN_FILENO, &status) : stat(file.c_str(), &status)) != 0) continue;
        if (S_ISREG(status.st_mode)) {
            known_bytes += static_cast<std::uint64_t>(status.st_size);
        } else {
            width_ = width_for_unknown_size;
        }
    }
    width_ = std::max(width_, std::to_string(known_bytes).size());
}

void Table::print(const Counts& counts, std::string_view name) const {
    const std::string row = fmt::format("{1:{0}} {2:{0}} {3:{0}}{4}{5}\n", width_, counts.lines, counts.words,
                                        counts.bytes, name.empty() ? "" : " ", name.empty() ? "" : printable(name));
    if (std::fputs(row.c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
        throw std::system_error(errno, std::generic_category(), "write error");
    }
}

} // namespace word_count
