#include "mpi/Binding.h"

#include <fmt/core.h>

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace ceria::mpi::detail {

namespace {

bool has_prefix(std::string_view text, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

/// The file name of the program that Open MPI started. Version 5 gives its path.
std::string started_command() {
    const char* const command = std::getenv("OMPI_COMMAND");
    return command == nullptr ? "" : std::filesystem::path(command).filename().string();
}

/// `setting` is one of Open MPI's parameters, alone or with `=` and its value.
bool places_ranks(std::string_view setting) {
    return has_prefix(setting, {"hwloc_base_", "hwloc_default_", "rmaps_", "orte_rankfile"}) &&
           !setting.starts_with("rmaps_base_oversubscribe") && !setting.ends_with("=:oversubscribe");
}

/// Open MPI 4 passes its options on in the environment. Version 5 passes on only what was there already.
bool environment_places_ranks() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view variable = *entry;
        for (const std::string_view prefix : {"OMPI_MCA_", "PRTE_MCA_"}) {
            if (variable.starts_with(prefix) && places_ranks(variable.substr(prefix.size()))) return true;
        }
    }
    return false;
}

std::vector<std::string> parents_command_line() {
    std::ifstream file(fmt::format("/proc/{}/cmdline", getppid()));
    std::vector<std::string> words;
    for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
    return words;
}

/// Reads the options of Open MPI 5's `mpirun`, which runs under the name `prterun`. They may be abbreviated.
bool options_place_ranks(const std::vector<std::string>& command_line) {
    const std::string command = started_command();
    bool is_programs = false;
    for (const std::string_view word : command_line) {
        // A colon ends one program's arguments, and the options for another follow.
        is_programs = word != ":" && (is_programs || std::filesystem::path(word).filename() == command);
        if (is_programs) continue;
        const std::string_view name = word.substr(std::min(word.find_first_not_of('-'), word.size()));
        const bool is_option = name.size() < word.size();
        // The last two name files that may hold any of the others.
        if (is_option ? has_prefix(name, {"bind", "map", "by", "cpu", "rankfile", "rf", "ppr", "app", "tune"})
                      : places_ranks(word)) {
            return true;
        }
    }
    return false;
}

/// Asks the launcher for its policy, which covers a binding from a file of parameters. It marks its own default as
/// `IF-SUPPORTED`. Open MPI 5 has loaded PMIx, whose standard fixes these layouts, but may not ship its headers.
bool launcher_binds_by_default() {
    struct Job {
        std::array<char, 256> name{};
        std::uint32_t rank = UINT32_MAX - 1; ///< All of them.
    };
    struct Value {
        std::uint16_t type;
        const char* text;
    };
    constexpr std::uint16_t string_type = 3;
    using Get = int (*)(const Job*, const char*, const void*, std::size_t, Value**);
    using Free = void (*)(Value*, std::size_t);

    const auto get = reinterpret_cast<Get>(dlsym(RTLD_DEFAULT, "PMIx_Get"));
    const auto release = reinterpret_cast<Free>(dlsym(RTLD_DEFAULT, "PMIx_Value_free"));
    const char* const name = std::getenv("PMIX_NAMESPACE");
    if (get == nullptr || release == nullptr || name == nullptr) return true;
    Job job;
    std::string_view(name).copy(job.name.data(), job.name.size() - 1);
    Value* policy = nullptr;
    if (get(&job, "pmix.bindto", nullptr, 0, &policy) != 0) return true;
    const bool is_default =
        policy->type != string_type || std::string_view(policy->text).find("IF-SUPPORTED") != std::string_view::npos;
    release(policy, 1);
    return is_default;
}

} // namespace

BindingCause cause_of_jobs_binding() {
    if (environment_places_ranks()) return BindingCause::asked_for;
    if (std::getenv("OMPI_MCA_orte_bound_at_launch") != nullptr) return BindingCause::launchers_default;
    if (std::getenv("PRTE_LAUNCHED") == nullptr) return BindingCause::unknown;

    const std::vector<std::string> launcher = parents_command_line();
    if (launcher.empty() || std::filesystem::path(launcher.front()).filename() != "prterun")
        return BindingCause::unknown;
    return options_place_ranks(launcher) || !launcher_binds_by_default() ? BindingCause::asked_for
                                                                         : BindingCause::launchers_default;
}

bool has_own_binding() {
    constexpr std::array<std::string_view, 4> binders{"taskset", "numactl", "hwloc-bind", "likwid-pin"};
    return std::ranges::count(binders, started_command()) != 0;
}

} // namespace ceria::mpi::detail
