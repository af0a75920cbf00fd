// Sorts 32-bit integers, one a line, with a chain of tasks that work in place.

#include "Network.h"
#include "Numbers.h"
#include "Sorter.h"

#include <common/Console.h>
#include <common/Files.h>
#include <common/Program.h>
#include <common/Progress.h>
#include <fmt/core.h>

#include <iconv.h>

#include <algorithm>
#include <memory>
#include <random>
#include <stdexcept>

namespace bitonic_sort {
namespace {

struct Options {
    std::vector<std::string> files;
    std::string output;
    std::uint64_t count = 10'000;
};

/// Calls `work` with a line of progress that names it.
template <class Work>
auto while_showing(const char* label, const Work& work) {
    const example::Progress progress([label] { return label; });
    return work();
}

/// Windows saves "Unicode text" as UTF-16 with a byte-order mark.
std::string to_utf8(std::string text, const std::string& name) {
    if (!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff")) return text;
    const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8", "UTF-16"), iconv_close);
    std::string converted(text.size() / 2 * 3, '\0');
    char* from = text.data();
    char* to = converted.data();
    std::size_t unread = text.size();
    std::size_t room = converted.size();
    iconv(converter.get(), &from, &unread, &to, &room);
    if (unread != 0) throw std::runtime_error(name + ": its UTF-16 is broken");
    converted.resize(converted.size() - room);
    return converted;
}

Numbers read_numbers(ceria::TaskManager& manager, const std::string& file) {
    const std::string name = file == "-" ? "standard input" : example::printable(file);
    const std::string text = to_utf8(example::read_file(file), name);
    return while_showing("parsing", [&] { return parse_numbers(manager, text, name); });
}

Numbers random_numbers(std::size_t count) {
    Numbers numbers{std::vector<std::int32_t>(count)};
    std::mt19937 generator;
    for (std::int32_t& key : numbers.keys) key = static_cast<std::int32_t>(generator());
    return numbers;
}

void verify(const std::vector<std::int32_t>& sorted, std::vector<std::int32_t> input) {
    std::sort(input.begin(), input.end());
    const auto wrong = std::mismatch(sorted.begin(), sorted.end(), input.begin()).first;
    if (wrong != sorted.end()) {
        throw std::runtime_error(fmt::format("wrong: number {} differs from std::sort's", wrong - sorted.begin() + 1));
    }
}

void run(example::Session& session, const Options& options) {
    ceria::TaskManager& manager = session.manager();
    const Sorter sorter(manager, session.where());
    const bool built_in = options.files.empty();
    Numbers numbers = built_in ? random_numbers(options.count) : read_numbers(manager, options.files[0]);
    std::vector<std::int32_t> input;
    if (session.verify()) input = numbers.keys;

    session.warm_up();
    const example::Stopwatch stopwatch;
    {
        const example::Progress progress("sorting", steps_for(numbers.keys.size()).size(), manager);
        sorter.sort(numbers.keys);
    }
    const double seconds = stopwatch.seconds();
    if (session.verify()) while_showing("verifying", [&] { verify(numbers.keys, std::move(input)); });

    const std::string text = while_showing("writing", [&] { return format_numbers(manager, numbers); });
    if (options.output.empty()) {
        example::print(text);
    } else {
        example::write_file(options.output, text);
    }
    session.report(fmt::format("sorted {} {}numbers", numbers.keys.size(), built_in ? "built-in " : ""), seconds);
    if (session.verify()) example::say("verified against std::sort");
}

} // namespace
} // namespace bitonic_sort

int main(int argc, char** argv) {
    bitonic_sort::Options options;
    example::Program program("bitonic_sort", "Sorts 32-bit integers, one a line, as sort -n does.");
    program.add_verify("std::sort");
    program.add_path("-o,--output", options.output, "Write to this file, which may be FILE, not to standard output");
    program.add_integer("--count", options.count, 0, bitonic_sort::max_count, "The size of the built-in input");
    program.add_operands("[FILE]", options.files, 1,
                         "With no FILE it sorts built-in random numbers. For -, standard input is read.");
    return program.run(argc, argv, [&](example::Session& session) {
        bitonic_sort::run(session, options);
        return 0;
    });
}
