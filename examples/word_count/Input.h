#pragma once

#include <ceria/ceria.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace word_count {

/// The outcome of filling a buffer. One that is not full is the input's last.
struct Filled {
    std::size_t size = 0;
    int error = 0; ///< The `errno` that ended the input after `size` bytes, or 0.
};

/// The reads that fill one buffer.
class Reads {
public:
    /// The bytes up to the first read that fell short. Call it once the reads' tasks have ended.
    [[nodiscard]] Filled filled() const;

private:
    friend class Input;

    std::vector<Filled> pieces_;
};

/// A file or standard input, read from start to end by I/O tasks. It must outlive them.
class Input {
public:
    /// Opens a file, or takes standard input for "-". Throws `std::system_error`.
    explicit Input(const std::string& name);
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    ~Input();

    /// Spawns the tasks that fill `buffer` with the next bytes. It may be called again before they end.
    void spawn_reads(ceria::TaskGroup& group, std::span<std::uint8_t> buffer, Reads& reads);

    /// Leaves the file's position after the bytes that were used, for whoever shares standard input.
    void consumed(std::uint64_t bytes) const;

private:
    int descriptor_;
    bool owned_;
    bool seekable_ = false; ///< Its pieces are read side by side, each at its own offset.
    std::int64_t start_ = 0;
    std::int64_t next_ = 0;
    bool ended_ = false; ///< Lent to each read of a stream, which puts those reads in order.
};

} // namespace word_count
