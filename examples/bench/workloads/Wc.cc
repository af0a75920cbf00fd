// The word_count program against wc, each from its start to its exit.

#include "Process.h"
#include "Workloads.h"
#include "problems/Text.h"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace bench {
namespace {

/// A file of text, and what a program printed about it.
class TextFile final : public Problem {
public:
    explicit TextFile(std::size_t size) {
        constexpr std::size_t copies = 100;
        const Text text(size / copies - 1);
        std::ofstream file(text_, std::ios::binary);
        for (std::size_t copy = 0; copy < copies; ++copy) {
            file.write(reinterpret_cast<const char*>(text.bytes().data()), std::ssize(text.bytes())).put('\n');
        }
        if (!file.flush()) throw std::runtime_error("cannot write " + text_.string());
        expected_ = {copies * (text.expected().lines + 1), copies * text.expected().words, size};
    }

    void reset() override { std::filesystem::remove(output_); }
    [[nodiscard]] bool solved() const override {
        word_count::Counts counts;
        std::ifstream(output_) >> counts.lines >> counts.words >> counts.bytes;
        return counts == expected_;
    }

    Contender counted_by(const std::string& name, std::vector<std::string> command) {
        command.push_back(text_);
        return {name, this, 1, [this, name, command] {
                    try {
                        run_into(command, output_, errors_);
                    } catch (const std::runtime_error& error) {
                        throw std::runtime_error(fmt::format("{}: {}: {}", name, error.what(), message()));
                    }
                }};
    }

    /// The first line of the latest program's standard error.
    [[nodiscard]] std::string message() const {
        std::string line;
        std::getline(std::ifstream(errors_), line);
        return line;
    }

private:
    TemporaryFolder folder_;
    std::filesystem::path text_ = folder_.path() / "text";
    std::filesystem::path output_ = folder_.path() / "output";
    std::filesystem::path errors_ = folder_.path() / "errors";
    word_count::Counts expected_;
};

} // namespace

Rows against_wc(const Settings& settings) {
    setenv("LC_ALL", "C", 1); // wc's fastest.
    const std::size_t size = settings.size(1'000'000'000, 1'000'000);
    TextFile file(size);
    const std::string program = own_executable().parent_path().parent_path() / "word_count" / "word_count";

    std::string said;
    Contender any = file.counted_by("Ceria's word_count", {program});
    any.after = [&] { said = file.message(); };
    const Contender cpu = file.counted_by("Ceria's word_count --on cpu", {program, "--on", "cpu"});
    Row row{fmt::format("whole programs on a file of {} MB in the page cache", size / 1'000'000),
            cpu_name(settings.cores), "ms",
            race({any, cpu, file.counted_by("wc", {"wc"})}, settings.repeats, milliseconds)};
    row.want_as_fast(any.name, 1, "wc");
    row.want_as_fast(cpu.name, 1, "wc");
    row.notes.push_back("the first contender's last run said: " + said);
    return {row};
}

} // namespace bench
