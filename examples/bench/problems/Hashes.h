#pragma once

#include "Harness.h"

#include <ceria/Block.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bench {

/// One kind of work for the kernel `scramble`: independent pieces, each put through a chain of tasks in place.
struct Hashing {
    std::size_t pieces = 0;
    std::size_t items = 0;    ///< In a piece.
    std::size_t links = 0;    ///< The tasks in a piece's chain.
    std::uint32_t rounds = 0; ///< That a task gives each item.
};

/// The kernel's CPU twin.
void scramble(const ceria::Block& block, std::span<std::uint32_t> data, std::uint32_t rounds);

/// An array in ordinary memory for each kind of work.
class Hashes final : public Problem {
public:
    explicit Hashes(const std::vector<Hashing>& kinds);

    void reset() override;
    [[nodiscard]] bool solved() const override;

    [[nodiscard]] std::span<std::uint32_t> piece(std::size_t kind, std::size_t index);

private:
    struct Array {
        std::size_t piece_items;
        std::vector<std::uint32_t> data;
        std::vector<std::uint32_t> expected; ///< One period.
    };

    std::vector<Array> arrays_;
};

} // namespace bench
