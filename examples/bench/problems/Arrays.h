#pragma once

#include "Harness.h"

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

// What the kernels of bench.cl work on.

namespace bench {

/// The local size that every contender states.
inline constexpr std::size_t local_items = 256;

/// Writes values that differ for every index and every seed.
void fill(std::span<std::uint32_t> data, std::uint32_t seed);
/// Whether `data` is what `fill` wrote, after `advance` with the increments from 0 to `steps - 1`.
bool advanced(std::span<const std::uint32_t> data, std::uint32_t seed, std::uint32_t steps);
/// Whether `data` is what `fill` wrote, after so many rounds of `churn`.
bool churned(std::span<const std::uint32_t> data, std::uint32_t seed, std::uint32_t rounds);

/// An input and an output, cut into equal pieces with one task each. A task puts its piece through `rounds` steps:
/// `transform` for one, `churn` for any number, and a plain copy for none.
class Transform : public Problem {
public:
    Transform(std::size_t pieces, std::size_t piece_bytes,
              std::pmr::memory_resource* memory = std::pmr::new_delete_resource());

    void reset() override;
    [[nodiscard]] bool solved() const override;

    [[nodiscard]] std::size_t pieces() const { return input_.size() / piece_items_; }
    [[nodiscard]] std::size_t piece_items() const { return piece_items_; }
    [[nodiscard]] std::size_t piece_bytes() const { return piece_items_ * sizeof(std::uint32_t); }
    [[nodiscard]] std::span<std::uint32_t> input(std::size_t piece) { return part(input_, piece); }
    [[nodiscard]] std::span<std::uint32_t> output(std::size_t piece) { return part(output_, piece); }

    std::uint32_t rounds = 1;

private:
    [[nodiscard]] std::span<std::uint32_t> part(std::span<std::uint32_t> all, std::size_t piece) const {
        return all.subspan(piece * piece_items_, piece_items_);
    }

    std::size_t piece_items_;
    std::pmr::vector<std::uint32_t> input_;
    std::pmr::vector<std::uint32_t> output_;
    std::uint32_t seed_ = 0;
};

/// One small array that `advance` is applied to `steps` times, with the increments 0, 1, 2 and so on.
class Chain : public Problem {
public:
    explicit Chain(std::size_t steps, std::pmr::memory_resource* memory = std::pmr::new_delete_resource())
        : steps_(static_cast<std::uint32_t>(steps)), data_(local_items, memory) {}

    void reset() override;
    [[nodiscard]] bool solved() const override;

    [[nodiscard]] std::uint32_t steps() const { return steps_; }
    [[nodiscard]] std::span<std::uint32_t> data() { return data_; }

private:
    std::uint32_t steps_;
    std::pmr::vector<std::uint32_t> data_;
    std::uint32_t seed_ = 0;
};

} // namespace bench
