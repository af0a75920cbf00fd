#pragma once

#include "graph/Task.h"
#include "trace/Journal.h"

#include <ceria/Config.h>
#include <ceria/Where.h>

#include <cstdint>
#include <exception>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace ceria::detail {

/// What a manager's parts tell its trace. A manager without one has no Tracer, so each hook costs it a test.
/// Thread-safe, except where it says otherwise.
class Tracer {
public:
    /// Throws `UsageError` if the file cannot be written.
    explicit Tracer(const Config& config);

    /// The manager has ended.
    void close();

    /// Numbers a task that is about to go to the inbox, and sets `Task::traced`, unless that is set. Most internal
    /// tasks are left out.
    void spawned(Task& task);
    /// A worker has spent this time in a traced task's function, or in its epilogue.
    void ran(const Task& task, Where worker, bool is_epilogue, Interval time);
    /// For a traced task that ends with an error.
    void failed(const Task& task);
    /// The calling thread has been in the wait of that name.
    void waited(const char* name, Interval time);
    /// Only Core's holder calls it, after each pass. Levels that have not changed are dropped.
    void sample(std::int32_t device, const trace::Batch::Sample::Levels& levels);

    void name_thread(std::string name);
    void name_device(std::size_t device, std::string_view name);

    trace::Journal& journal() { return journal_; }
    /// For that device's thread.
    trace::Stream& stream_of(std::size_t device) { return journal_.own(cpu_workers_ + 1 + device); }

    static trace::Batch::Label label_of(const Task& task, trace::Batch& batch) {
        return {task.trace.site, task.name().empty() ? trace::Batch::Text() : batch.keep(task.name())};
    }

private:
    /// The place; whether it is a bundle, and then its size, or else its command; and its kernel.
    using SiteKey = std::tuple<const char*, int, bool, std::int64_t, const KernelEntry*>;

    std::uint32_t site_of(const Task& task, trace::Batch& batch);

    std::size_t cpu_workers_;
    trace::Journal journal_;

    // Under the lock of the common stream.
    alignas(cache_line) trace::TaskId last_task_ = 0;
    std::map<SiteKey, std::uint32_t> sites_;
    SiteKey last_key_;
    std::uint32_t last_site_ = 0;

    alignas(cache_line) std::vector<trace::Batch::Sample::Levels> levels_; ///< The host's, then each device's.
};

/// Puts its own lifetime in the trace as a wait, if there is a trace.
class TracedWait {
public:
    TracedWait(Tracer* tracer, const char* name)
        : tracer_(tracer), name_(name), start_(tracer == nullptr ? Clock::time_point() : Clock::now()) {}
    TracedWait(const TracedWait&) = delete;
    TracedWait& operator=(const TracedWait&) = delete;
    ~TracedWait() {
        if (tracer_ != nullptr) tracer_->waited(name_, {start_, Clock::now()});
    }

private:
    Tracer* tracer_;
    const char* name_;
    Clock::time_point start_;
};

/// The same for a slow step that readies a device. It has failed if an exception ends it.
class TracedBuild {
public:
    TracedBuild(Tracer* tracer, std::string name) : tracer_(tracer), name_(std::move(name)) {}
    TracedBuild(const TracedBuild&) = delete;
    TracedBuild& operator=(const TracedBuild&) = delete;
    ~TracedBuild();

    bool is_from_cache = false;

private:
    Tracer* tracer_;
    std::string name_;
    Clock::time_point start_ = Clock::now();
    int exceptions_at_start_ = std::uncaught_exceptions();
};

} // namespace ceria::detail
