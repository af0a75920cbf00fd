#include "LineReader.h"

#include "common/Files.h"

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace conjugate_gradient {

void LineReader::CloseUnlessStdin::operator()(std::FILE* file) const {
    if (file != stdin) std::fclose(file);
}

LineReader::LineReader(const std::string& path)
    : name_(example::input_name(path)), file_(path == "-" ? stdin : std::fopen(path.c_str(), "rb")) {
    if (!file_) throw std::system_error(errno, std::generic_category(), name_);
}

int LineReader::next_byte() {
    const int byte = getc_unlocked(file_.get());
    if (byte == EOF && std::ferror(file_.get()) != 0) throw std::system_error(errno, std::generic_category(), name_);
    return byte;
}

std::optional<std::string_view> LineReader::next() {
    int byte = next_byte();
    if (byte == '\n' && ended_with_cr_) byte = next_byte();
    if (byte == EOF) return std::nullopt;

    ++number_;
    line_.clear();
    for (; byte != '\n' && byte != '\r' && byte != EOF; byte = next_byte()) {
        if (line_.size() == longest_line) refuse(fmt::format("the line has over {} bytes", longest_line));
        line_.push_back(static_cast<char>(byte));
    }
    ended_with_cr_ = byte == '\r';
    return line_;
}

void LineReader::refuse(std::string_view cause) const {
    throw std::runtime_error(number_ == 0 ? fmt::format("{}: {}", name_, cause)
                                          : fmt::format("{}:{}: {}", name_, number_, cause));
}

} // namespace conjugate_gradient
