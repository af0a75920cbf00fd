#include "Program.h"

#include "Console.h"
#include "Interrupts.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <new>
#include <optional>
#include <string_view>

namespace example {
namespace {

/// Only decimal forms: CLI11 would read `010` as 8, and `-1` as the largest number.
template <class Number>
std::optional<Number> parse(std::string_view text) {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<std::uint64_t> parse_integer(std::string_view text) {
    if (const auto integer = parse<std::uint64_t>(text)) return integer;
    const auto real = parse<double>(text);
    if (real && *real >= 0 && *real < 0x1p53 && *real == std::floor(*real)) return static_cast<std::uint64_t>(*real);
    return std::nullopt;
}

[[noreturn]] void refuse(const std::string& option, const std::string& text, const std::string& expected) {
    throw CLI::ValidationError(fmt::format("{} takes {}, not {}", option, expected, printable(text)));
}

/// The operands among the arguments that no option took. They are not a list option, because CLI11 would take a name
/// such as `[a,b]` for a list of two.
std::vector<std::string> operands_among(std::vector<std::string> arguments, std::size_t most) {
    const auto end_of_options = std::find(arguments.begin(), arguments.end(), "--");
    for (auto argument = arguments.begin(); argument != end_of_options; ++argument) {
        if (argument->starts_with('-') && *argument != "-") {
            throw CLI::ValidationError(fmt::format("there is no option {}", printable(*argument)));
        }
    }
    if (end_of_options != arguments.end()) arguments.erase(end_of_options);
    if (arguments.size() > most) {
        throw CLI::ValidationError(fmt::format("one argument too many: {}", printable(arguments[most])));
    }
    return arguments;
}

/// A driver would open its own files under the number of a closed standard stream, and they would be read or written
/// to. Each such number is taken by a file on which the stream's use fails, as it should.
void hold_closed_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

} // namespace

class Help : public CLI::Formatter {
public:
    std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
        return fmt::format("Usage: {} [OPTIONS]{}\n", name, operands);
    }

    std::string operands;
};

struct Program::Parser {
    CLI::App app;
    std::shared_ptr<Help> help = std::make_shared<Help>();
    std::string on = "any";
    bool stats = false;
    bool verify = false;
    std::vector<std::string>* operands = nullptr;
    std::size_t most_operands = 0;
    int status_without_device = 1;

    void add(const std::string& name, const std::string& kind, const std::string& initial, const std::string& text,
             const std::function<void(const std::string&)>& take) {
        app.add_option_function(name, take, text)->type_name(kind)->default_str(initial)->take_last();
    }

    void read(int argc, char** argv) {
        app.parse(argc, argv);
        std::vector<std::string> found = operands_among(app.remaining(), most_operands);
        if (operands != nullptr) *operands = std::move(found);
    }

    [[nodiscard]] ceria::Where where() const {
        if (on == "any") return ceria::ANY;
        return on == "cpu" ? ceria::CPU_ANY : ceria::GPU_ANY;
    }
};

Program::Program(const std::string& name, const std::string& description) : parser_(std::make_unique<Parser>()) {
    set_program_name(name);
    parser_->app.name(name)->description(description)->allow_extras()->formatter(parser_->help);
    add_choice("--on", parser_->on, {"any", "cpu", "gpu"}, "The workers that may run the tasks");
    add_flag("--stats", parser_->stats, "Print the manager's counters on standard error");
}

Program::~Program() = default;

void Program::add_verify(const std::string& reference) {
    add_flag("--verify", parser_->verify, "Check the result against " + reference);
}

void Program::add_flag(const std::string& name, bool& value, const std::string& help) {
    parser_->app.add_flag(name, value, help);
}

void Program::add_integer(const std::string& name, std::uint64_t& value, std::uint64_t least, std::uint64_t most,
                          const std::string& help) {
    parser_->add(name, "N", std::to_string(value), help, [=, &value](const std::string& text) {
        const auto number = parse_integer(text);
        if (!number || *number < least || *number > most) {
            refuse(name, text, fmt::format("a whole number from {} to {}", least, most));
        }
        value = *number;
    });
}

void Program::add_real(const std::string& name, double& value, double least, double most, const std::string& help) {
    parser_->add(name, "X", fmt::format("{}", value), help, [=, &value](const std::string& text) {
        const auto number = parse<double>(text);
        if (!number || !(*number >= least && *number <= most)) {
            refuse(name, text, fmt::format("a number from {} to {}", least, most));
        }
        value = *number;
    });
}

void Program::add_choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                         const std::string& help) {
    const std::string listed = fmt::format("{}", fmt::join(choices, "|"));
    parser_->add(name, listed, value, help, [=, &value](const std::string& text) {
        if (std::find(choices.begin(), choices.end(), text) == choices.end()) refuse(name, text, listed);
        value = text;
    });
}

void Program::add_path(const std::string& name, std::string& value, const std::string& help) {
    parser_->add(name, "PATH", value, help, [name, &value](const std::string& text) {
        if (text.empty()) refuse(name, text, "a path");
        value = text;
    });
}

void Program::add_operands(const std::string& usage, std::vector<std::string>& values, std::size_t most,
                           const std::string& help) {
    parser_->operands = &values;
    parser_->most_operands = most;
    parser_->help->operands = " " + usage;
    parser_->app.footer(help);
}

void Program::set_status_without_device(int status) {
    parser_->status_without_device = status;
}

int Program::run(int argc, char** argv, const std::function<int(Session&)>& body) try {
    hold_closed_streams();
    catch_interrupts();
    std::signal(SIGXFSZ, SIG_IGN); // A write past `ulimit -f` then fails like any other, and is cleaned up.
    try {
        parser_->read(argc, argv);
    } catch (const CLI::CallForHelp&) {
        print(parser_->app.help());
        return 0;
    }
    Session session(parser_->where(), parser_->verify, parser_->status_without_device);
    const int status = body(session);
    if (parser_->stats) session.print_stats();
    return status;
} catch (const CLI::ParseError& error) {
    say(fmt::format("{} (see --help)", error.what()));
    return 2;
} catch (const Exit& exit) {
    say(exit.what());
    return exit.status();
} catch (const std::bad_alloc&) {
    say("out of memory");
    return 1;
} catch (const std::exception& error) {
    say(error.what());
    return 1;
}

} // namespace example
