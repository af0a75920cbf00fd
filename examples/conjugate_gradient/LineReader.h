#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace conjugate_gradient {

/// Reads a text file one line at a time, so that a bad file is refused without reading the rest of it.
class LineReader {
public:
    /// The most bytes in a line. It bounds the memory that a file with no line ends can take.
    static constexpr std::size_t longest_line = 65536;

    /// "-" is standard input. Throws `std::system_error`, which names the file, as `next` does if a read fails.
    explicit LineReader(const std::string& path);

    /// The next line without its LF, CRLF or CR, or nothing at the end of the file. It is valid until the next call.
    std::optional<std::string_view> next();

    /// Throws `std::runtime_error` with the file's name, the number of the latest line and the cause.
    [[noreturn]] void refuse(std::string_view cause) const;

private:
    struct CloseUnlessStdin {
        void operator()(std::FILE* file) const;
    };

    int next_byte();

    std::string name_;
    std::unique_ptr<std::FILE, CloseUnlessStdin> file_;
    std::string line_;
    std::uint64_t number_ = 0;
    bool ended_with_cr_ = false;
};

} // namespace conjugate_gradient
