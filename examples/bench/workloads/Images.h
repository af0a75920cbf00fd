#pragma once

#include "Harness.h"
#include "peers/CeriaOnDevice.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bench {

/// A square image, which each step moves one pixel along its diagonal while it adds one to every channel.
class Shifts final : public Problem {
public:
    using Pixel = std::array<std::uint32_t, 4>;
    static constexpr std::size_t block_side = 16;

    Shifts(const Settings& settings, bool on_gpu);

    void reset() override;
    [[nodiscard]] bool solved() const override;

    /// The first image after `reset`, and where the last one is to go.
    [[nodiscard]] std::span<Pixel> pixels() { return pixels_; }

    const std::size_t side;
    const std::uint32_t steps; ///< An even number, so two images that take turns end in the first.

private:
    [[nodiscard]] Pixel first_at(std::size_t x, std::size_t y) const;

    std::vector<Pixel> pixels_;
    std::uint32_t round_ = 0;
};

/// Races a plain loop against a task for each step, with the kernel of that file. Each side has the first image on the
/// device beforehand.
Row race_on_images(const Settings& settings, CeriaOnDevice& ceria, const char* file, Shifts& problem,
                   const Contender& plain);

} // namespace bench
