#pragma once

#include "support/Doorbell.h"
#include "support/Thread.h"
#include "trace/Batch.h"
#include "trace/EventWriter.h"
#include "trace/Stream.h"

#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ceria::detail::trace {

/// The calling thread's track.
Track this_track();

/// One manager's streams, and the thread that empties them into the file a hundred times a second. Thread-safe.
class Journal {
public:
    /// `own_streams` is the number of threads that get a stream to themselves. Throws `UsageError` if the file cannot
    /// be written.
    Journal(const std::filesystem::path& path, std::size_t own_streams);
    Journal(const Journal&) = delete;
    Journal& operator=(const Journal&) = delete;
    ~Journal() { close(); }

    /// Writes what is left, and lets go of the file. The little that threads may still record is dropped.
    void close();
    /// The same, for a caller that keeps `close` out by holding the process's list of journals.
    void stop();

    /// Has the spawns, and is read before the others. Threads that record little use it for everything.
    Stream& common() { return common_; }
    Stream& own(std::size_t index) { return own_[index]; }

    void note(Batch::Note note);
    /// Notes an instant, now and on the calling thread's track. `arguments` is a JSON object.
    void mark(const char* category, std::string_view name, std::string arguments = "{}");

    /// Returns once all that has been recorded is in the file.
    void flush();

private:
    void work();
    void write_round();

    std::optional<EventWriter> writer_;
    Doorbell doorbell_;
    Stream common_{doorbell_};
    std::deque<Stream> own_;
    std::atomic<std::uint64_t> flushes_asked_{0};
    std::atomic<std::uint64_t> flushes_done_{0};
    Doorbell flushed_;
    std::atomic<bool> stopping_{false};
    Thread thread_;
};

} // namespace ceria::detail::trace
