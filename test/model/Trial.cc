#include "Trial.h"

#include "CoreMachine.h"
#include "Interpreter.h"
#include "Machine.h"
#include "Runner.h"

#include <fmt/core.h>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <string_view>
#include <system_error>

namespace ceria::model {

namespace {

/// What the child leaves for its parent.
struct Report {
    std::size_t program = 0;
    std::array<char, 2000> difference{};
    Tally tally;
};

std::shared_ptr<Report> shared_report() {
    void* const memory = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
    return {new (memory) Report, [](Report* report) { munmap(report, sizeof(Report)); }};
}

void count(const Trace& trace, Tally& tally) {
    for (const Record& record : trace) {
        if (record.error) ++tally.counts[record.error.is_skipped ? Tally::skipped : Tally::errors];
        const Fault::Kind thrown = record.thrown.kind;
        if (thrown == Fault::Kind::usage || thrown == Fault::Kind::argument) ++tally.counts[Tally::refused];
        if (record.error.kind == Fault::Kind::cancelled && !record.error.is_skipped) ++tally.counts[Tally::cancelled];
        if (record.error.kind == Fault::Kind::late && !record.error.is_skipped) ++tally.counts[Tally::late];
        tally.counts[Tally::posts] += record.posts;
    }
}

void count(const Task& task, const Record& record, Tally& tally) {
    if (!record.was_taken || record.thrown) return;
    if (task.recorded_as != 0) ++tally.counts[Tally::replayed];
    if (!task.count) return;
    if (!record.error) ++tally.counts[Tally::counted_copies];
    if (record.error.kind == Fault::Kind::argument && !record.error.is_skipped) ++tally.counts[Tally::bad_counts];
}

void count(const Loop& loop, const Record& record, bool has_failed, Tally& tally) {
    tally.counts[Tally::rounds] += record.rounds;
    if (record.rounds != 0 && record.rounds < loop.most && !has_failed) ++tally.counts[Tally::ended_by_flag];
    if (has_failed) ++tally.counts[Tally::ended_by_failure];
    if (record.error) ++tally.counts[Tally::skipped_loops];
    if (record.thrown) ++tally.counts[Tally::refused_loops];
}

void count(const Body& thread, const Trace& trace, Tally& tally) {
    const auto has_failed = [&](const Step& member) { return bool(trace[member.id].error); };
    for_each_step(thread, [&](const Step& step) {
        if (const auto* task = std::get_if<Task>(&step.action)) count(*task, trace[step.id], tally);
        if (const auto* replay = std::get_if<Replay>(&step.action); replay != nullptr && replay->loop)
            count(*replay->loop, trace[step.id], std::ranges::any_of(replay->members, has_failed), tally);
    });
}

void count(const Stats& stats, Tally& tally) {
    for (const WorkerStats& worker : stats.workers) {
        const bool is_device = worker.where.kind == Where::Kind::gpu;
        tally.counts[is_device ? Tally::on_device : Tally::on_cpu] += worker.tasks;
        if (is_device && worker.tasks > worker.launches) tally.counts[Tally::fused] += worker.tasks - worker.launches;
    }
    tally.counts[Tally::uploaded] += stats.bytes_uploaded;
    tally.counts[Tally::evictions] += stats.evictions;
}

[[noreturn]] void fail(std::string_view difference, Report& report) {
    difference.copy(report.difference.data(), report.difference.size() - 1);
    std::_Exit(EXIT_FAILURE);
}

void run_all(std::span<const Program> programs, unsigned seconds, Report& report) {
    alarm(seconds);
    const Setup& setup = programs.front().setup;
    const auto machine = setup.driver == Driver::core ? make_core_machine(setup) : std::make_unique<Machine>(setup);
    for (std::size_t index = 0; index < programs.size(); ++index) {
        report.program = index;
        alarm(seconds);
        const Program program = completed(programs[index]);
        const Trace trace = run(*machine, program);
        if (const std::optional<std::string> difference = first_difference(program, trace)) {
            fail(*difference, report);
        }
        count(trace, report.tally);
        for (const Body& thread : program.threads) count(thread, trace, report.tally);
    }
    const std::uint64_t fused_before = report.tally.counts[Tally::fused];
    count(machine->stats(), report.tally);
    if (!setup.fuse && report.tally.counts[Tally::fused] != fused_before) fail("tasks shared a launch", report);
}

} // namespace

std::optional<Failure> try_programs(std::span<const Program> programs, std::chrono::seconds limit_of_each,
                                    Tally& tally) {
    const std::shared_ptr<Report> report = shared_report();
    report->tally = tally;
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == -1) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) {
        try {
            run_all(programs, static_cast<unsigned>(limit_of_each.count()), *report);
        } catch (...) {
            std::terminate(); // It must not unwind into the parent's code.
        }
        std::exit(EXIT_SUCCESS); // Lets the sanitizers give their verdict.
    }
    int status = 0;
    if (waitpid(child, &status, 0) == -1) throw std::system_error(errno, std::generic_category(), "waitpid");
    tally = report->tally;
    if (status == 0) return std::nullopt;

    Failure failure{report->program, report->difference.data(), WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM};
    if (failure.is_hang) {
        failure.what = fmt::format("it had not ended after {} s", limit_of_each.count());
    } else if (WIFSIGNALED(status)) {
        failure.what = fmt::format("its process ended with \"{}\"", strsignal(WTERMSIG(status)));
    } else if (failure.what.empty()) {
        failure.what = fmt::format("its process ended with status {}", WEXITSTATUS(status));
    }
    return failure;
}

} // namespace ceria::model
