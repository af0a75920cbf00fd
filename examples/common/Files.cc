#include "Files.h"

#include "Console.h"
#include "Interrupts.h"

#include <fmt/core.h>

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <stdexcept>
#include <system_error>

namespace example {
namespace {

namespace fs = std::filesystem;

struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

void check(bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category());
}

File open_file(const fs::path& path, const char* mode) {
    File file(std::fopen(path.c_str(), mode));
    check(file != nullptr);
    return file;
}

std::string read_all(std::FILE* file, std::size_t most) {
    const auto check_size = [&](std::size_t size) {
        if (size > most) throw std::system_error(std::make_error_code(std::errc::file_too_large));
        return size;
    };
    std::string bytes;
    struct stat status {};
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode)) bytes.reserve(check_size(status.st_size));
    std::array<char, 1 << 16> piece{};
    while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), file)) {
        check_size(bytes.size() + size);
        bytes.append(piece.data(), size);
    }
    check(std::ferror(file) == 0);
    return bytes;
}

void write_all(const File& file, std::string_view bytes) {
    check(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0);
}

void replace(const fs::path& path, const fs::file_status& old, std::string_view bytes) {
    check(!fs::exists(old) || access(path.c_str(), W_OK) == 0); // A rename would not ask.
    const fs::path draft = path.parent_path() / fmt::format(".draft-{}-{:x}", getpid(), std::random_device{}());
    const Uninterrupted until_the_draft_is_gone;
    const File file = open_file(draft, "wbx");
    try {
        if (fs::exists(old)) fs::permissions(draft, old.permissions());
        write_all(file, bytes);
        check(fsync(fileno(file.get())) == 0);
        fs::rename(draft, path);
    } catch (...) {
        unlink(draft.c_str());
        throw;
    }
}

} // namespace

std::string input_name(const fs::path& path) {
    return path == "-" ? "standard input" : printable(path.native());
}

std::string read_file(const fs::path& path, std::size_t most) try {
    return path == "-" ? read_all(stdin, most) : read_all(open_file(path, "rb").get(), most);
} catch (const std::system_error& error) {
    throw std::system_error(error.code(), input_name(path));
}

void check_output(const fs::path& path) {
    const fs::path whole = fs::absolute(path);
    if (is_directory(whole)) throw std::runtime_error(printable(path.native()) + ": Is a directory");
    if (!is_directory(whole.parent_path())) throw std::runtime_error(printable(path.native()) + ": No such directory");
}

void write_file(const fs::path& path, std::string_view bytes) try {
    const fs::file_status old = fs::status(path);
    if (fs::exists(old) && !fs::is_regular_file(old)) {
        write_all(open_file(path, "wb"), bytes);
    } else {
        replace(fs::weakly_canonical(path), old, bytes); // A link keeps pointing at the file.
    }
} catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot write " + printable(path.native()));
}

} // namespace example
