// Times Ceria beside its peers and hand-written loops.
//
// Each workload runs in a process of its own, with its contenders interleaved. That confines every runtime's threads
// to the same cores from their start, and keeps one workload's memory and drivers out of the next one's figures.

#include "Process.h"
#include "Report.h"
#include "Workloads.h"

#include <CLI/CLI.hpp>
#include <ceria/Config.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <span>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

struct Workload {
    std::string_view name;
    Rows (*run)(const Settings&);
    std::span<const unsigned> fewer_cores = {}; ///< It also runs on each of these counts that is below the machine's.
};

constexpr std::array two_cores{2U};
constexpr std::array many_to_two_cores{16U, 4U, 2U};

constexpr auto workloads = std::to_array<Workload>({
    {"small", small_tasks},
    {"uniform", uniform_tasks},
    {"ragged", ragged_tasks},
    {"chain", kernel_chain},
    {"latency", round_trip},
    {"stream", ordinary_stream},
    {"pinned", pinned_stream},
    {"overlap", copy_and_compute},
    {"budget", over_budget},
    {"words", count_words},
    {"idle", idle},
    {"images", large_images},
    {"serving", serving},
    {"cg", solver_in_blocks},
    {"halos", halos},
    {"alignment", alignment},
    {"particles", particles},
    {"lent-blocks", lent_blocks},
    {"cuda-cg", [](const Settings& settings) { return on_card("cuda_cg", settings); }},
    {"cuda-small", [](const Settings& settings) { return on_card("cuda_small", settings); }},
    {"cuda-chain", [](const Settings& settings) { return on_card("cuda_chain", settings); }},
    {"cuda-uniform", [](const Settings& settings) { return on_card("cuda_uniform", settings); }},
    {"cuda-irregular", [](const Settings& settings) { return on_card("cuda_irregular", settings); }},
    {"cuda-tiles", [](const Settings& settings) { return on_card("cuda_tiles", settings); }},
    {"cuda-narrow", [](const Settings& settings) { return on_card("cuda_narrow", settings); }},
    {"cuda-frames", [](const Settings& settings) { return on_card("cuda_frames", settings); }},
    {"cuda-large", [](const Settings& settings) { return on_card("cuda_large", settings); }},
    {"cuda-images", [](const Settings& settings) { return on_card("cuda_images", settings); }},
    {"cuda-serving", [](const Settings& settings) { return on_card("cuda_serving", settings); }},
#ifdef BENCH_CHOLESKY
    {"cuda-cholesky", [](const Settings& settings) { return on_card("cuda_cholesky", settings); }},
#endif
    {"any-serial", place_serial},
    {"any-memory", place_memory_bound},
    {"any-wide", place_wide},
    {"any-mixed", place_mixed},
    {"word_count", word_count_ways},
    {"wc", against_wc},
    {"sort", sort_ways},
    {"fft", fft_ways},
#ifdef BENCH_PI
    {"pi", pi_ways},
#endif
    {"heat", heat_ways},
#ifdef BENCH_CHOLESKY
    {"cholesky", cholesky_ways},
    {"cholesky-large", large_cholesky},
#endif
    {"empty", empty_tasks, many_to_two_cores},
    {"wait-for", chain_by_waits},
    {"stencil", stencil, two_cores},
    {"recursion", recursions, many_to_two_cores},
    {"merge-sort", merge_sort, many_to_two_cores},
    {"wavefront", replayed_wavefront, many_to_two_cores},
    {"scaling", scaling, two_cores},
    {"memory", long_run},
});

struct Options {
    Settings settings;
    std::vector<std::string> names;
    bool json = false;
    std::string rows_file; ///< Set for the process of one workload.

    [[nodiscard]] bool selects(const Workload& workload) const {
        return names.empty() || std::find(names.begin(), names.end(), workload.name) != names.end();
    }
};

void run_here(Options options) {
    options.settings.cores = allowed_cores();
    Json rows = Json::array();
    for (const Workload& workload : workloads) {
        if (!options.selects(workload)) continue;
        try {
            for (const Row& row : workload.run(options.settings)) rows.push_back(to_json(workload.name, row));
        } catch (const LeftOut& reason) {
            std::cerr << fmt::format("bench: workload {} is left out: {}\n", workload.name, reason.what());
        }
    }
    if (!(std::ofstream(options.rows_file) << rows << std::flush)) {
        throw std::runtime_error("cannot write " + options.rows_file);
    }
}

Json run_apart(const Workload& workload, const Settings& settings, unsigned cores, const TemporaryFolder& folder) {
    const std::string file = folder.path() / "rows.json";
    std::vector<std::string> arguments{"--rows-file", file, "--repeat", std::to_string(settings.repeats)};
    if (settings.quick) arguments.emplace_back("--quick");
    arguments.emplace_back(workload.name);
    run_again(arguments, cores);
    return Json::parse(std::ifstream(file));
}

/// Returns whether every workload ran with right results. A missed target is no failure.
bool run_all(const Options& options) {
    const TemporaryFolder folder;
    setenv("STARPU_HOME", folder.path().c_str(), 1);
    setenv("OPENBLAS_NUM_THREADS", "1", 1); // Else its idle threads spin at the start of every workload.
    const unsigned all_cores = std::min(ceria::Config{}.cpu_workers, allowed_cores());

    Json rows = Json::array();
    Json failed = Json::array();
    const auto run = [&](const Workload& workload, unsigned cores) {
        try {
            for (const Json& row : run_apart(workload, options.settings, cores, folder)) {
                if (!options.json) {
                    const auto place = row.at("place").get<std::string>();
                    if (rows.empty() || rows.back().at("place") != place) std::cout << "== " << place << " ==\n\n";
                    std::cout << to_text(row) << std::endl;
                }
                rows.push_back(row);
            }
        } catch (const std::runtime_error& error) {
            std::cerr << fmt::format("bench: workload {} failed: {}\n", workload.name, error.what());
            failed.push_back(workload.name);
        }
    };
    for (const Workload& workload : workloads) {
        if (options.selects(workload)) run(workload, all_cores);
    }
    for (const unsigned cores : many_to_two_cores) {
        for (const Workload& workload : workloads) {
            if (options.selects(workload) && cores < all_cores && std::ranges::count(workload.fewer_cores, cores) != 0)
                run(workload, cores);
        }
    }

    if (options.json) {
        const Json report{{"quick", options.settings.quick},
                          {"repeats", options.settings.repeats},
                          {"rows", rows},
                          {"failed", failed}};
        std::cout << report.dump(2) << '\n';
    }
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return failed.empty();
}

} // namespace
} // namespace bench

int main(int argc, char** argv) try {
    std::vector<std::string> names;
    names.reserve(bench::workloads.size());
    for (const bench::Workload& workload : bench::workloads) names.emplace_back(workload.name);

    bench::Options options;
    CLI::App app("Times Ceria beside its peers and hand-written loops, and checks every result.", "bench");
    app.add_option("WORKLOAD", options.names, "The workloads to run; all by default")->check(CLI::IsMember(names));
    app.add_option("--repeat", options.settings.repeats, "Samples of each contender")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
    app.add_flag("--quick", options.settings.quick, "Use small sizes, to see that everything works");
    app.add_flag("--json", options.json, "Print JSON in place of the table");
    app.add_option("--rows-file", options.rows_file, "Run in this process, as for a profiler, and write the rows here");
    app.footer("A ratio is a contender's median over that of the row's first. CERIA_DEVICES picks the device.");
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 2;
    }

    if (options.rows_file.empty()) return bench::run_all(options) ? 0 : 1;
    bench::run_here(options);
} catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
}
