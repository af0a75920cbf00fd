#pragma once

#include "Session.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace example {

/// An example's command line and its way out. Every program has `--on any|cpu|gpu`, `--stats` and `--help`.
///
/// An option's variable holds its default, and must live until `run` returns.
class Program {
public:
    Program(const std::string& name, const std::string& description);
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program();

    /// Adds `--verify`, which `Session::verify` reports. `reference` completes "Check the result against".
    void add_verify(const std::string& reference);
    void add_flag(const std::string& name, bool& value, const std::string& help);
    /// A whole number from `least` to `most`, such as `1000000` or `1e6`.
    void add_integer(const std::string& name, std::uint64_t& value, std::uint64_t least, std::uint64_t most,
                     const std::string& help);
    void add_real(const std::string& name, double& value, double least, double most, const std::string& help);
    void add_choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                    const std::string& help);
    /// The name of a file or folder, which may not be empty.
    void add_path(const std::string& name, std::string& value, const std::string& help);
    /// Takes up to `most` arguments that are not options. `usage` shows them, as in "[FILE...]".
    void add_operands(const std::string& usage, std::vector<std::string>& values, std::size_t most,
                      const std::string& help);

    /// The exit status when `--on gpu` finds no device. It is 1 unless set.
    void set_status_without_device(int status);

    /// Reads the options, makes the manager, calls `body`, and returns the status for `main`: what `body` returns, 2
    /// for a bad option, or 1 for an exception. Either of those gets one line on standard error.
    [[nodiscard]] int run(int argc, char** argv, const std::function<int(Session&)>& body);

private:
    struct Parser;
    std::unique_ptr<Parser> parser_;
};

} // namespace example
