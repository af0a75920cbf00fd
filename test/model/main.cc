// Compares random programs with a serial interpreter.

#include "Generator.h"
#include "Printer.h"
#include "Shrinker.h"
#include "Trial.h"
#include "program/TempFolder.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <vector>

using namespace ceria::model;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view synopsis =
    "usage: [MODEL_SEED=first] [MODEL_PROGRAMS=count] model_test scripted|core|devices";

struct Search {
    std::string_view name;
    Driver driver;
    std::uint64_t programs;
    std::chrono::seconds limit;           ///< For one program.
    std::chrono::seconds limit_to_shrink; ///< The same, once a hang is known.
};

constexpr std::array searches{Search{"scripted", Driver::scripted, 10000, 30s, 1s},
                              Search{"core", Driver::core, 5000, 30s, 1s},
                              Search{"devices", Driver::devices, 300, 120s, 10s}};

std::uint64_t number_in(const char* variable, std::uint64_t otherwise) {
    const char* const value = std::getenv(variable);
    if (value == nullptr) return otherwise;
    const std::string_view text = value;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end())
        throw std::invalid_argument(fmt::format("{} is \"{}\", which is no whole number", variable, text));
    return number;
}

/// Timing differs from run to run, so a program gets several managers, and several turns on each.
std::optional<Failure> try_hard(const Program& program, std::chrono::seconds limit, std::size_t managers) {
    std::vector<Program> turns(8, program);
    Tally unused;
    std::optional<Failure> failure;
    for (; !failure && managers-- != 0; ++turns.front().setup.script_seed) failure = try_programs(turns, limit, unused);
    return failure;
}

void explain(const Search& search, const Program& program, Failure failure) {
    const std::chrono::seconds limit = failure.is_hang ? search.limit_to_shrink : search.limit;
    const std::size_t managers = search.driver == Driver::devices ? 1 : 5;
    if (!try_hard(program, limit, 20 * managers)) {
        fmt::print("It did not fail again by itself:\n{}", to_string(completed(program)));
        return;
    }
    const auto fails = [&](const Program& candidate) {
        const std::optional<Failure> found = try_hard(candidate, limit, managers);
        if (found) failure = *found;
        return found.has_value();
    };
    const Program shrunk = shrink(program, fails, 90s);
    fmt::print("Shrunk, {}\n{}", failure.what, to_string(completed(shrunk)));
}

bool run(const Search& search) {
    const std::uint64_t first = number_in("MODEL_SEED", 0);
    const std::uint64_t count = number_in("MODEL_PROGRAMS", search.programs);
    Tally tally;
    for (std::uint64_t done = 0; done < count;) {
        const std::uint64_t start = first + done;
        std::vector<Program> batch;
        do {
            batch.push_back(generate(first + done++, search.driver));
        } while (done < count && (first + done) % batch_size != 0);
        const std::optional<Failure> failure = try_programs(batch, search.limit, tally);
        if (!failure) continue;
        fmt::print("Seed {} failed: {}\nTo run it again: MODEL_SEED={} MODEL_PROGRAMS={} model_test {}\n",
                   start + failure->program, failure->what, start, failure->program + 1, search.name);
        explain(search, batch[failure->program], *failure);
        return false;
    }

    fmt::print("{} programs from seed {} had their serial meaning.\n", count, first);
    bool has_met_all = true;
    const std::size_t entries = search.driver == Driver::core ? std::size_t{Tally::replayed} : Tally::names.size();
    for (std::size_t entry = 0; entry < entries; ++entry) {
        fmt::print("{:>14} {}\n", tally.counts.at(entry), Tally::names.at(entry));
        has_met_all &= tally.counts.at(entry) != 0;
    }
    if (has_met_all || count < search.programs) return true;
    fmt::print("A search of this length must meet each of those.\n");
    return false;
}

} // namespace

int main(int argc, char** argv) try {
    for (const Search& search : searches) {
        if (argc != 2 || search.name != argv[1]) continue;
        // The managers share built programs, and the user's caches are left alone.
        const ceria::test::TempFolder cache;
        setenv("CERIA_CACHE_DIR", (cache.path() / "ceria").c_str(), 1);
        setenv("POCL_CACHE_DIR", (cache.path() / "pocl").c_str(), 0);
        setenv("CUDA_CACHE_PATH", (cache.path() / "nvidia").c_str(), 0);
        return run(search) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    throw std::invalid_argument(std::string(synopsis));
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
