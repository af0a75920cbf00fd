#include "problems/Arrays.h"

namespace bench {
namespace {

constexpr std::uint32_t multiplier = 1664525; // That of bench.cl.

/// Any number of the kernels' steps, as one.
struct Steps {
    std::uint32_t factor = 1;
    std::uint32_t increment = 0;

    [[nodiscard]] std::uint32_t operator()(std::uint32_t value) const { return value * factor + increment; }
    [[nodiscard]] Steps then(Steps next) const { return {factor * next.factor, next(increment)}; }
};

Steps repeated(Steps step, std::uint32_t times) {
    Steps all;
    for (; times != 0; times /= 2, step = step.then(step)) {
        if (times % 2 != 0) all = all.then(step);
    }
    return all;
}

/// Differs for every index and every seed.
std::uint32_t start_value(std::size_t index, std::uint32_t seed) {
    return static_cast<std::uint32_t>(index) * 2654435761U + seed * 40503U;
}

bool holds(std::span<const std::uint32_t> data, std::uint32_t seed, Steps steps) {
    std::uint32_t wrong_bits = 0;
    for (std::size_t i = 0; i < data.size(); ++i) wrong_bits |= data[i] ^ steps(start_value(i, seed));
    return wrong_bits == 0;
}

} // namespace

void fill(std::span<std::uint32_t> data, std::uint32_t seed) {
    for (std::size_t i = 0; i < data.size(); ++i) data[i] = start_value(i, seed);
}

bool advanced(std::span<const std::uint32_t> data, std::uint32_t seed, std::uint32_t steps) {
    Steps all;
    for (std::uint32_t step = 0; step < steps; ++step) all = all.then({multiplier, step});
    return holds(data, seed, all);
}

bool churned(std::span<const std::uint32_t> data, std::uint32_t seed, std::uint32_t rounds) {
    return holds(data, seed, repeated({multiplier, 1}, rounds));
}

Transform::Transform(std::size_t pieces, std::size_t piece_bytes, std::pmr::memory_resource* memory)
    : piece_items_(piece_bytes / sizeof(std::uint32_t)), input_(pieces * piece_items_, memory),
      output_(input_.size(), memory) {}

void Transform::reset() {
    fill(input_, ++seed_);
}

bool Transform::solved() const {
    return churned(output_, seed_, rounds);
}

void Chain::reset() {
    fill(data_, ++seed_);
}

bool Chain::solved() const {
    return advanced(data_, seed_, steps_);
}

} // namespace bench
