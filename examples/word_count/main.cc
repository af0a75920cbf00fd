// Prints the lines, words and bytes of files as wc does, with one task a chunk.

#include "Counter.h"
#include "Input.h"
#include "Table.h"

#include <CLI/CLI.hpp>
#include <ceria/ceria.h>
#include <fmt/core.h>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace word_count {
namespace {

struct Options {
    std::string on = "any";
    std::size_t chunk = group_bytes;
    bool stats = false;
    std::vector<std::string> files;

    [[nodiscard]] ceria::Where where() const {
        if (on == "any") return ceria::ANY;
        return on == "cpu" ? ceria::CPU_ANY : ceria::GPU_ANY;
    }
};

/// The files among the arguments that no option took. They are not a list option, because CLI11 would take a name
/// such as `[a,b]` for a list of two.
std::vector<std::string> files_among(std::vector<std::string> arguments) {
    const auto end_of_options = std::find(arguments.begin(), arguments.end(), "--");
    for (auto argument = arguments.begin(); argument != end_of_options; ++argument) {
        if (argument->starts_with('-') && *argument != "-") throw CLI::ExtrasError({*argument});
    }
    if (end_of_options != arguments.end()) arguments.erase(end_of_options);
    return arguments;
}

/// A driver would open its own files under the number of a closed standard stream, and they would be counted or
/// written to. Each such number is taken by a file on which the stream's use fails, as it should.
void hold_closed_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

/// What will run the tasks. For the CPU it does not ask for the devices, which would load OpenCL.
std::string workers_of(const ceria::TaskManager& manager, const ceria::Config& config, ceria::Where where) {
    std::string names;
    if (where != ceria::CPU_ANY) {
        for (const ceria::DeviceInfo& device : manager.devices()) {
            names += names.empty() ? device.name : ", " + device.name;
        }
    }
    if (!names.empty()) return names;
    if (where == ceria::GPU_ANY) throw std::runtime_error("no OpenCL device: install a driver, or use --on cpu");
    return fmt::format("{} CPU worker{}", config.cpu_workers, config.cpu_workers == 1 ? "" : "s");
}

void print_counters(std::string_view name, const ceria::Counters& counters) {
    std::cerr << fmt::format("{}: tasks={} lists={} launches={} bytes_uploaded={} bytes_downloaded={} "
                             "programs_built={} cache_hits={} evictions={}\n",
                             name, counters.tasks, counters.lists, counters.launches, counters.bytes_uploaded,
                             counters.bytes_downloaded, counters.programs_built, counters.cache_hits,
                             counters.evictions);
}

void print_stats(const ceria::Stats& stats) {
    print_counters("all", stats);
    for (const ceria::WorkerStats& worker : stats.workers) {
        switch (worker.where.kind) {
        case ceria::Where::Kind::cpu: print_counters(fmt::format("cpu({})", worker.where.index), worker); break;
        case ceria::Where::Kind::gpu: print_counters(fmt::format("gpu({})", worker.where.index), worker); break;
        default: print_counters("io", worker);
        }
    }
}

void complain(const std::string& file, std::error_code error) {
    std::cerr << fmt::format("word_count: {}: {}\n", file == "-" ? "standard input" : printable(file), error.message());
}

/// Prints a row for each file that opens, and returns whether all were read to their ends.
bool count_files(Counter& counter, const std::vector<std::string>& named) {
    const std::vector<std::string> files = named.empty() ? std::vector<std::string>{"-"} : named;
    const Table table(files);
    Counts total;
    bool complete = true;
    for (const std::string& file : files) {
        std::optional<Input> input;
        try {
            input.emplace(file);
        } catch (const std::system_error& error) {
            complain(file, error.code());
            complete = false;
            continue;
        }
        const Outcome outcome = counter.count(*input);
        if (outcome.error) {
            complain(file, outcome.error);
            complete = false;
        }
        table.print(outcome.counts, named.empty() ? "" : file);
        total += outcome.counts;
    }
    if (files.size() > 1) table.print(total, "total");
    return complete;
}

bool run(const Options& options) {
    const ceria::Config config;
    ceria::TaskManager manager(config);
    std::cerr << fmt::format("word_count: counting on {}\n", workers_of(manager, config, options.where()));
    Counter counter(manager, options.where(), options.chunk);
    const bool complete = count_files(counter, options.files);
    if (options.stats) print_stats(manager.stats());
    return complete;
}

} // namespace
} // namespace word_count

int main(int argc, char** argv) try {
    word_count::hold_closed_streams();

    word_count::Options options;
    CLI::App app(
        "Prints the lines, words and bytes of each file. A word is a run of bytes other than ASCII white space.",
        "word_count");
    app.add_option("--on", options.on, "Where the chunks are counted")
        ->check(CLI::IsMember({"any", "cpu", "gpu"}))
        ->capture_default_str();
    app.add_option("--chunk", options.chunk, "The bytes that one task counts")
        ->check(CLI::Range(std::size_t{1}, word_count::max_chunk))
        ->capture_default_str();
    app.add_flag("--stats", options.stats, "Print the manager's counters on standard error");
    app.allow_extras()->footer("The other arguments are files. With none, or for -, standard input is read.");
    try {
        app.parse(argc, argv);
        options.files = word_count::files_among(app.remaining());
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 2;
    }
    return word_count::run(options) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "word_count: " << error.what() << '\n';
    return 1;
}
