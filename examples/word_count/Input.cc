#include "Input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <system_error>

namespace word_count {
namespace {

/// One thread copies out of the page cache more slowly than a device counts, so a buffer is read in pieces.
constexpr std::size_t piece_bytes = std::size_t{2} << 20;

/// Reads until `buffer` is full or the input ends: at `offset` if there is one, else at the file's position.
Filled fill(int descriptor, std::span<std::uint8_t> buffer, std::optional<off_t> offset) {
    std::size_t size = 0;
    while (size < buffer.size()) {
        const std::span<std::uint8_t> rest = buffer.subspan(size);
        const ssize_t got = offset ? pread(descriptor, rest.data(), rest.size(), *offset + static_cast<off_t>(size))
                                   : read(descriptor, rest.data(), rest.size());
        if (got == 0) break;
        if (got < 0 && errno != EINTR) return {size, errno};
        if (got > 0) size += static_cast<std::size_t>(got);
    }
    return {size, 0};
}

} // namespace

Filled Reads::filled() const {
    Filled whole;
    for (const Filled& piece : pieces_) {
        whole = {whole.size + piece.size, piece.error};
        if (piece.size < piece_bytes) break; // A later piece holds something only if the file grew after this end.
    }
    return whole;
}

Input::Input(const std::string& name)
    : descriptor_(name == "-" ? STDIN_FILENO : open(name.c_str(), O_RDONLY | O_CLOEXEC)), owned_(name != "-") {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());

    // The size only picks the way to read. The files of /proc and /sys misstate it, and are best read in order.
    struct stat status {};
    if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > off_t{piece_bytes}) {
        start_ = next_ = lseek(descriptor_, 0, SEEK_CUR);
        seekable_ = start_ >= 0;
    }
}

Input::~Input() {
    if (owned_) close(descriptor_);
}

void Input::spawn_reads(ceria::TaskGroup& group, std::span<std::uint8_t> buffer, Reads& reads) {
    const auto read_stream = [](int descriptor, bool& ended, std::span<std::uint8_t> bytes, Filled& filled) {
        filled = ended ? Filled{} : fill(descriptor, bytes, std::nullopt); // A terminal would block again.
        ended = filled.size < bytes.size();
    };
    const auto read_piece = [](int descriptor, off_t offset, std::span<std::uint8_t> bytes, Filled& filled) {
        filled = fill(descriptor, bytes, offset);
    };

    reads.pieces_.resize(seekable_ ? (buffer.size() + piece_bytes - 1) / piece_bytes : 1);
    for (Filled& filled : reads.pieces_) {
        const std::span<std::uint8_t> bytes = seekable_ ? buffer.first(std::min(piece_bytes, buffer.size())) : buffer;
        ceria::HTask task =
            seekable_ ? group.create_task(read_piece, descriptor_, next_, ceria::inout(bytes), ceria::overwrite(filled))
                      : group.create_task(read_stream, descriptor_, ceria::inout(ended_), ceria::inout(bytes),
                                          ceria::overwrite(filled));
        task.set_cpu(ceria::IO_ANY).set_name("read").spawn();
        next_ += static_cast<std::int64_t>(bytes.size());
        buffer = buffer.subspan(bytes.size());
    }
}

void Input::consumed(std::uint64_t bytes) const {
    if (seekable_) lseek(descriptor_, start_ + static_cast<off_t>(bytes), SEEK_SET);
}

} // namespace word_count
