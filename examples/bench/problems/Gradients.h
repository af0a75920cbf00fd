#pragma once

#include "Harness.h"
#include "conjugate_gradient/Solver.h"

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace bench {

/// So many iterations of conjugate gradients on the example's own matrix, too few to converge.
struct Gradients {
    Gradients(std::size_t side, std::size_t iterations);

    /// Whether `x` is what a serial loop has after them, but for rounding.
    [[nodiscard]] bool ends_as(const std::vector<double>& x) const;
    /// Blocks of rows whose sizes differ up to eightfold.
    [[nodiscard]] std::vector<std::uint32_t> unequal_cuts(std::size_t blocks) const;

    conjugate_gradient::Matrix matrix;
    std::vector<double> b;
    std::uint32_t iterations;
    std::vector<double> end;
};

/// The example's solver. The first iteration brings the vectors to the device, and is not timed.
class GradientsOnCeria final : public Problem {
public:
    /// The manager has had `conjugate_gradient::register_commands`.
    GradientsOnCeria(ceria::TaskManager& manager, const Gradients& job, std::size_t blocks,
                     conjugate_gradient::Pace pace);
    /// The solver's group has no error left to throw, since each run waits for it.
    ~GradientsOnCeria() noexcept override = default;

    void reset() override;
    [[nodiscard]] bool solved() const override;

    Contender contender(std::string name);

private:
    const Gradients& job_;
    conjugate_gradient::Matrix matrix_; ///< A copy, since each solver adopts its arrays.
    conjugate_gradient::Solver solver_;
};

} // namespace bench
