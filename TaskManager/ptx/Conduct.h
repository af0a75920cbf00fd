#pragma once

// What a function's statements show of how it would behave beside other kernels. Every answer errs on the safe side.

#include "program/MergePart.h"
#include "ptx/Statement.h"

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace ceria::detail {

class Conduct {
public:
    /// Throws `PtxObstacle` for a jump that it cannot follow.
    explicit Conduct(std::span<const PtxStatement> statements);

    /// Throws `PtxObstacle` for an instruction that is not known to be safe in a merged entry.
    void check_instructions() const;
    /// Whether the word is a register that the function declares.
    [[nodiscard]] bool declares(std::string_view word) const { return width_of(word) != nullptr; }
    [[nodiscard]] MergePart::Sync sync() const;
    /// Whether it reads anything that another work-group could use as a signal.
    [[nodiscard]] bool polls() const { return !polls_.empty(); }
    [[nodiscard]] bool polls_in_a_loop() const;
    /// Roughly how many 32-bit registers it needs at once.
    [[nodiscard]] std::size_t registers() const;

private:
    /// The places of two statements, the lower first.
    using Stretch = std::pair<std::size_t, std::size_t>;

    void read_declaration(const PtxStatement& statement);
    void find_jumps();
    [[nodiscard]] bool is_poll(std::size_t place) const;
    [[nodiscard]] const std::size_t* width_of(std::string_view word) const;

    std::span<const PtxStatement> statements_;
    std::map<std::string_view, std::size_t, std::less<>> widths_; ///< By a register's name, or the stem of several.
    std::map<std::string_view, Stretch> uses_;                    ///< Each register's first and last.
    std::vector<Stretch> jumps_;                                  ///< A return counts as a jump to the end.
    std::vector<Stretch> loops_;                                  ///< The jumps that go back.
    std::vector<std::size_t> polls_;
};

} // namespace ceria::detail
