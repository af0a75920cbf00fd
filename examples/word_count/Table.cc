#include "Table.h"

#include <common/Console.h>
#include <fmt/core.h>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace word_count {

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
    example::print(fmt::format("{1:{0}} {2:{0}} {3:{0}}{4}\n", width_, counts.lines, counts.words, counts.bytes,
                               name.empty() ? "" : " " + example::printable(name)));
}

} // namespace word_count
