#include "trace/TraceFile.h"

#include "support/Say.h"
#include "trace/FileFormat.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <map>
#include <system_error>
#include <utility>

namespace ceria::detail::trace {

namespace {

namespace fs = std::filesystem;

std::string last_error() {
    return std::generic_category().message(errno);
}

/// `run.json` becomes `run.MARK.json`.
fs::path marked(fs::path path, const std::string& mark) {
    return path.replace_extension(mark + path.extension().string());
}

/// They are never forgotten, so that a later manager adds to what an earlier one wrote.
TraceFile& file_at(fs::path path) {
    struct Files {
        std::mutex mutex;
        std::map<std::pair<pid_t, fs::path>, TraceFile> by_path; ///< A forked child starts with none of its own.
    };
    static Files& files = *new Files;

    std::error_code error;
    if (!fs::is_other(path, error) && !fs::is_directory(path, error)) {
        if (const std::optional<unsigned> rank = launcher_rank()) path = marked(path, fmt::format("rank{}", *rank));
        if (fs::path whole = fs::weakly_canonical(fs::absolute(path, error), error); !error) path = std::move(whole);
    }
    const std::lock_guard lock(files.mutex);
    return files.by_path.try_emplace({getpid(), path}, path).first->second;
}

} // namespace

std::optional<unsigned> launcher_rank() {
    // Slurm's comes last, since all that `mpirun` starts on one node of an allocation may share it.
    for (const char* variable :
         {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"}) {
        const char* const value = std::getenv(variable);
        const std::string_view text = value == nullptr ? "" : value;
        unsigned rank = 0;
        if (std::from_chars(text.data(), text.data() + text.size(), rank).ec == std::errc()) return rank;
    }
    return std::nullopt;
}

TraceFile::Lease::Lease(const fs::path& path) : file_(file_at(path)), number_(file_.join()) {}

unsigned TraceFile::join() {
    const std::lock_guard lock(mutex_);
    if (users_ == 0) open();
    ++users_;
    return ++managers_;
}

void TraceFile::leave() {
    const std::lock_guard lock(mutex_);
    if (--users_ != 0) return;
    if (!is_regular_ && !has_failed_) write(end_ == 0 ? heading_ + std::string(closing) : std::string(closing), 0);
    // A forked child would otherwise keep the lock.
    flock(descriptor_, LOCK_UN);
    ::close(std::exchange(descriptor_, -1));
}

void TraceFile::open() {
    std::error_code ignored;
    is_regular_ = !fs::is_other(path_, ignored);
    for (;;) {
        descriptor_ = ::open(path_.c_str(), (is_regular_ ? O_RDWR | O_CREAT : O_WRONLY) | O_CLOEXEC, 0666);
        if (descriptor_ < 0) {
            throw UsageError(
                fmt::format("the trace (CERIA_TRACE) cannot be written to {}: {}", path_.string(), last_error()));
        }
        if (!is_regular_ || flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
        // Another process is writing it, such as the one that started this.
        ::close(descriptor_);
        path_ = marked(path_, std::to_string(getpid()));
    }

    struct stat status {};
    std::string found(heading_.size(), '\0');
    const bool is_as_left = is_regular_ && !has_failed_ && end_ != 0 && fstat(descriptor_, &status) == 0 &&
                            status.st_size == end_ + std::ssize(closing) &&
                            pread(descriptor_, found.data(), found.size(), 0) == std::ssize(found) && found == heading_;
    if (!is_as_left) start_afresh();
}

void TraceFile::start_afresh() {
    origin_ = Clock::now();
    const std::chrono::nanoseconds date = std::chrono::system_clock::now().time_since_epoch();
    heading_ = heading_of(run_opening, date.count());
    end_ = managers_ = 0;
    has_failed_ = false;
    if (is_regular_ && ftruncate(descriptor_, 0) != 0) {
        const std::string cause = last_error();
        ::close(descriptor_);
        throw UsageError(fmt::format("the trace (CERIA_TRACE) cannot replace {}: {}", path_.string(), cause));
    }
}

void TraceFile::append(std::string_view events) {
    const std::lock_guard lock(mutex_);
    if (events.empty() || has_failed_) return;
    const off_t start = end_;
    std::string text = start == 0 ? heading_ : std::string();
    text += events.substr(start == 0 ? 1 : 0);
    end_ += std::ssize(text);
    // In the same call, so that a signal cannot end the process between the two.
    if (is_regular_) text += closing;
    if (write(text, start)) return;

    has_failed_ = true;
    say(fmt::format("warning: the trace {} ends here: {}", path_.string(), last_error()));
    if (is_regular_ && ftruncate(descriptor_, start) == 0 && start != 0) write(closing, start);
}

bool TraceFile::write(std::string_view text, off_t offset) const {
    while (!text.empty()) {
        const ssize_t written = is_regular_ ? pwrite(descriptor_, text.data(), text.size(), offset)
                                            : ::write(descriptor_, text.data(), text.size());
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return false;
        text.remove_prefix(written);
        offset += written;
    }
    return true;
}

} // namespace ceria::detail::trace
