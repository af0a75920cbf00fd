// The `ceria` command: what ran and why it was slow, what this machine has, and whether a kernel file builds.

#include "Cache.h"
#include "Check.h"
#include "Info.h"
#include "Output.h"
#include "ReportCommand.h"

#include <ceria/Config.h>

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <new>

namespace tool {

namespace {

CLI::App* add_report(CLI::App& app, ReportRequest& request) {
    // CLI11's own ranges let `nan` through.
    const auto milliseconds = [](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= 0 && value <= 1e12 ? std::string() : text + " is no time from 0 to 1e12 ms";
    };
    CLI::App* const command = app.add_subcommand("report", "Say where a run's time went, and what to change");
    command->add_option("traces", request.files, "What CERIA_TRACE=FILE wrote. Several, as of MPI ranks, are merged.")
        ->required()
        ->type_name("FILE");
    command->add_option("--svg", request.svg, "Draw the timeline")->type_name("FILE");
    command->add_option("--dot", request.dot, "Write the task graph, for Graphviz")->type_name("FILE");
    command->add_option("--merge", request.merged, "Write the traces as one, for Perfetto")->type_name("FILE");
    command->add_option("--from", request.from, "Start the timeline and the graph this far into the run")
        ->type_name("MS")
        ->check(milliseconds);
    command->add_option("--to", request.to, "End them this far into the run")->type_name("MS")->check(milliseconds);
    return command;
}

CLI::App* add_check(CLI::App& app, CheckRequest& request) {
    CLI::App* const command = app.add_subcommand("check", "Build kernel files, and list their kernels and which fuse");
    command->add_option("files", request.files, "OpenCL C, or CUDA if the name ends in .cu or .ptx")
        ->required()
        ->type_name("FILE");
    command->add_option("--options", request.options, "The compiler's options, as for gpu_register_task");
    command->add_option("--instance", request.instance, "An instance of a CUDA kernel template, such as sum<int>");
    command
        ->add_option("--arch", request.architecture,
                     "Build CUDA for this architecture, such as 90, and not for the card")
        ->type_name("N")
        ->check(CLI::Range(10, 999).description(""));
    return command;
}

int run(int argc, char** argv) {
    CLI::App app("Ceria's tool for traces, devices and kernels", "ceria");
    app.set_version_flag("--version", "ceria " CERIA_VERSION);
    app.require_subcommand(0, 1);

    ReportRequest report_request;
    const CLI::App* const report_command = add_report(app, report_request);
    CLI::App* const info = app.add_subcommand("info", "List the back ends, devices, workers, settings and cache");
    const CLI::Option* const json = info->add_flag("--json")->description("Print it as JSON");
    CheckRequest check_request;
    const CLI::App* const check = add_check(app, check_request);
    CLI::App* const cache = app.add_subcommand("cache", "Show the cache of built programs and measured costs");
    const CLI::Option* const clear = cache->add_flag("--clear")->description("Empty it");

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& help) {
        return app.exit(help);
    }

    Output output;
    bool has_succeeded = true;
    if (*report_command) {
        has_succeeded = report(output, report_request);
    } else if (*check) {
        has_succeeded = check_kernels(output, check_request);
    } else if (*info) {
        print_info(output, !json->empty());
    } else if (*cache) {
        (clear->empty() ? print_cache : clear_cache)(output, ceria::detail::default_cache_dir());
    } else {
        throw CLI::RequiredError("One of report, info, check and cache");
    }
    output.finish();
    return has_succeeded ? 0 : 1;
}

} // namespace

} // namespace tool

int main(int argc, char** argv) try { return tool::run(argc, argv); } catch (const CLI::ParseError& error) {
    tool::say(fmt::format("{} (see --help)", error.what()));
    return 2;
} catch (const std::bad_alloc&) {
    tool::say("out of memory");
    return 1;
} catch (const std::exception& error) {
    tool::say(error.what());
    return 1;
}
