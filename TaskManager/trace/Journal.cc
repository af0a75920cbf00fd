#include "trace/Journal.h"

#include <ceria/trace.h>

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace ceria::detail::trace {

namespace {

constexpr Clock::duration round_interval = std::chrono::milliseconds(10);

thread_local Track own_track = 0;

/// The process's journals, for `trace_event`, and for an `exit` that destroys no manager.
class Roll {
public:
    static inline constinit std::atomic<std::size_t> size{0};

    /// It is never destroyed, since a manager may be a static object.
    static Roll& get() {
        static Roll& roll = *new Roll;
        return roll;
    }

    void add(Journal& journal) {
        const std::lock_guard lock(mutex_);
        journals_.push_back(&journal);
        size = journals_.size();
    }
    void remove(Journal& journal) {
        const std::lock_guard lock(mutex_);
        std::erase(journals_, &journal);
        size = journals_.size();
    }
    template <class Visit>
    void for_each(Visit visit) {
        const std::lock_guard lock(mutex_);
        for (Journal* journal : journals_) std::invoke(visit, *journal);
    }

private:
    Roll() {
        std::atexit([] { get().for_each(&Journal::flush); });
        pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().start_child(); });
    }

    /// It has none of the writers' threads.
    void start_child() {
        journals_.clear();
        size = own_track = 0;
        mutex_.unlock();
    }

    std::mutex mutex_;
    std::vector<Journal*> journals_;
};

/// It runs after the destructors of the program's static objects, so the journals left are those that nothing will
/// close. A pipe would otherwise lack its closing brackets.
[[gnu::destructor]] void stop_journals() {
    if (Roll::size != 0) Roll::get().for_each(&Journal::stop);
}

/// A write that fails must not end the program.
void block_write_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

} // namespace

Track this_track() {
    if (own_track == 0) own_track = static_cast<Track>(gettid());
    return own_track;
}

Journal::Journal(const std::filesystem::path& path, std::size_t own_streams) : writer_(std::in_place, path) {
    while (own_.size() < own_streams) own_.emplace_back(doorbell_);
    thread_ = Thread([this] { work(); });
    Roll::get().add(*this);
}

void Journal::close() {
    Roll::get().remove(*this);
    stop();
}

void Journal::stop() {
    if (stopping_) return;
    flush();
    stopping_ = true;
    doorbell_.ring();
    flushed_.ring();
    thread_.join();
}

void Journal::note(Batch::Note note) {
    common_.add([&](Batch& batch) {
        const Batch::Note& kept = batch.notes.emplace_back(std::move(note));
        return sizeof kept + kept.name.size() + kept.arguments.size();
    });
}

void Journal::mark(const char* category, std::string_view name, std::string arguments) {
    const Clock::time_point now = Clock::now();
    note({{now, now}, this_track(), category, std::string(name), std::move(arguments)});
}

void Journal::flush() {
    const std::uint64_t turn = ++flushes_asked_;
    doorbell_.ring();
    flushed_.wait([&] { return flushes_done_ >= turn || stopping_; });
}

void Journal::work() {
    block_write_signals();
    const auto is_called = [this] {
        return stopping_ || flushes_asked_ != flushes_done_ || common_.wants_reading() ||
               std::any_of(own_.begin(), own_.end(), std::mem_fn(&Stream::wants_reading));
    };
    while (!stopping_) {
        doorbell_.wait_for(round_interval, is_called);
        const std::uint64_t asked = flushes_asked_;
        write_round();
        if (asked == flushes_done_) continue;
        // Arrows come a round late.
        write_round();
        flushes_done_ = asked;
        flushed_.ring();
    }
    // Here, since it writes.
    writer_.reset();
}

/// The spawns are taken last and written first, so that every task that the other streams name is known.
void Journal::write_round() {
    for (Stream& stream : own_) stream.take();
    common_.take();
    writer_->write(common_.taken());
    for (const Stream& stream : own_) writer_->write(stream.taken());
    writer_->end_round();
}

} // namespace ceria::detail::trace

void ceria::trace_event(std::string_view name) {
    using detail::trace::Roll;
    if (Roll::size.load(std::memory_order_relaxed) == 0) return;
    Roll::get().for_each([&](detail::trace::Journal& journal) { journal.mark("mark", name); });
}
