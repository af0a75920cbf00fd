#include "trace/Tracer.h"

#include "graph/Bundle.h"
#include "graph/Failure.h"
#include "trace/Json.h"

#include <fmt/core.h>

#include <utility>

namespace ceria::detail {

using namespace trace;

Tracer::Tracer(const Config& config)
    : cpu_workers_(config.cpu_workers), journal_(config.trace, cpu_workers_ + 1 + most_devices),
      levels_(1 + most_devices) {
    journal_.mark("manager", "start",
                  fmt::format(R"({{"cpu_workers":{},"pipeline":{:d},"fuse":{:d},"zero_copy":{:d},"check":{:d}}})",
                              config.cpu_workers, config.pipeline, config.fuse, config.zero_copy, config.check));
    journal_.flush();
}

void Tracer::close() {
    journal_.mark("manager", "end");
    journal_.close();
}

std::uint32_t Tracer::site_of(const Task& task, Batch& batch) {
    const Bundle* const bundle = task.bundle();
    const std::int64_t number = bundle != nullptr ? std::ssize(bundle->members) : task.has_command ? task.command : 0;
    const SiteKey key{task.file, task.line, bundle != nullptr, number, task.kernel};
    if (key == last_key_) return last_site_;
    const auto [site, is_new] = sites_.try_emplace(key, sites_.size());
    if (is_new) {
        const std::string_view file = task.file;
        std::string place = fmt::format("{}:{}", file.substr(file.rfind('/') + 1), task.line);
        const KernelEntry* const kernel = task.kernel == nullptr ? nullptr : task.kernel->with_source();
        std::string command = bundle != nullptr   ? fmt::format("replay of {} tasks", number)
                              : kernel != nullptr ? kernel->function
                              : task.has_command  ? fmt::format("command {}", number)
                                                  : place;
        batch.sites.push_back({std::move(command), std::move(place)});
    }
    last_key_ = key;
    return last_site_ = site->second;
}

void Tracer::spawned(Task& task) {
    if (task.has(Task::traced) ||
        (task.internal_work() != InternalWork::none && task.internal_work() != InternalWork::visit))
        return;
    task.set(Task::traced);
    task.trace.tracer = this;
    task.trace.bytes = 0;
    const Clock::time_point now = Clock::now();
    journal_.common().add([&](Batch& batch) {
        task.trace.id = ++last_task_;
        task.trace.site = site_of(task, batch);
        Batch::Spawn spawn{now, task.parent == nullptr ? 0 : task.parent->trace.id, label_of(task, batch), 0, 0};
        for (const Access& access : task.accesses) {
            if (!access.is_ordered()) continue;
            task.trace.bytes += access.bytes;
            ++spawn.touches;
            const Batch::Use use = access.mode == Mode::reduce  ? Batch::Use::reduce
                                   : task.commutes_on(access)   ? Batch::Use::commute
                                   : access.mode == Mode::inout ? Batch::Use::update
                                   : access.writes              ? Batch::Use::write
                                                                : Batch::Use::read;
            batch.touches.push_back(
                {access.region(), use, static_cast<std::uint32_t>(&access - task.accesses.data() + 1)});
        }
        for (const Task* awaited : task.waits()) {
            if (!awaited->has(Task::traced)) continue;
            ++spawn.awaited;
            batch.awaited.push_back(awaited->trace.id);
        }
        batch.spawns.push_back(spawn);
        return sizeof spawn + spawn.label.name.size + spawn.touches * sizeof(Batch::Touch) +
               spawn.awaited * sizeof(TaskId);
    });
}

void Tracer::ran(const Task& task, Where worker, bool is_epilogue, Interval time) {
    const bool is_io = worker.kind == Where::Kind::io;
    const auto kind = is_epilogue ? Batch::Run::Kind::post : is_io ? Batch::Run::Kind::io : Batch::Run::Kind::cpu;
    (is_io ? journal_.common() : journal_.own(worker.index)).add([&](Batch& batch) {
        batch.runs.push_back({time, task.trace.id, task.trace.bytes, label_of(task, batch), this_track(), kind});
        return sizeof(Batch::Run) + batch.runs.back().label.name.size;
    });
}

void Tracer::failed(const Task& task) {
    const char* const outcome = is_a<Skipped>(task.error.get())     ? "skipped"
                                : is_a<Cancelled>(task.error.get()) ? "cancelled"
                                                                    : "failed";
    const Clock::time_point now = Clock::now();
    journal_.note({{now, now},
                   spawn_track,
                   "failure",
                   fmt::format("{}: {}", outcome, describe(task)),
                   fmt::format(R"({{"task":{},"outcome":"{}","error":{}}})", task.trace.id, outcome,
                               json_string(task.error.message()))});
}

void Tracer::waited(const char* name, Interval time) {
    journal_.common().add([&](Batch& batch) {
        batch.waits.push_back({time, name, this_track(), sites_.empty() ? Batch::Wait::no_site : last_site_});
        return sizeof(Batch::Wait);
    });
}

void Tracer::sample(std::int32_t device, const Batch::Sample::Levels& levels) {
    if (std::exchange(levels_[device + 1], levels) == levels) return;
    journal_.own(cpu_workers_).add([&](Batch& batch) {
        batch.samples.push_back({Clock::now(), levels, device});
        return sizeof(Batch::Sample);
    });
}

void Tracer::name_thread(std::string name) {
    journal_.common().add([&](Batch& batch) {
        batch.thread_names.push_back({this_track(), std::move(name)});
        return sizeof(Batch::ThreadName);
    });
}

void Tracer::name_device(std::size_t device, std::string_view name) {
    journal_.mark("device", name, fmt::format(R"({{"device":{}}})", device));
}

TracedBuild::~TracedBuild() { // NOLINT(bugprone-exception-escape): only exhausted memory can throw here
    if (tracer_ == nullptr) return;
    const char* const outcome = std::uncaught_exceptions() > exceptions_at_start_ ? "failed"
                                : is_from_cache                                   ? "from the cache"
                                                                                  : "done";
    tracer_->journal().note({{start_, Clock::now()},
                             this_track(),
                             "build",
                             std::move(name_),
                             fmt::format(R"({{"outcome":"{}"}})", outcome)});
}

} // namespace ceria::detail
