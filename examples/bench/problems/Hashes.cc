#include "problems/Hashes.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace bench {
namespace {

/// The hash has no shortcut, so the data repeats and one period is worked out. A prime shows a misplaced piece.
constexpr std::size_t period = 251;

std::uint32_t round_of(std::uint32_t value) {
    return (value ^ value >> 15) * 1664525U + 1;
}

std::uint32_t hashed(std::uint32_t value, std::size_t rounds) {
    for (; rounds != 0; --rounds) value = round_of(value);
    return value;
}

/// Enough independent items to hide the multiplier's latency.
constexpr std::size_t batch = 128;

#ifdef __x86_64__
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
void hash_batch(std::uint32_t* data, std::uint32_t rounds) {
    std::array<std::uint32_t, batch> values;
    std::copy_n(data, batch, values.begin());
    for (; rounds != 0; --rounds) {
        for (std::uint32_t& value : values) value = round_of(value);
    }
    std::copy_n(values.begin(), batch, data);
}

} // namespace

void scramble(const ceria::Block& block, std::span<std::uint32_t> data, std::uint32_t rounds) {
    std::size_t i = block.begin();
    for (; i + batch <= block.end(); i += batch) hash_batch(&data[i], rounds);
    for (; i < block.end(); ++i) data[i] = hashed(data[i], rounds);
}

Hashes::Hashes(const std::vector<Hashing>& kinds) {
    for (const Hashing& kind : kinds) {
        Array& array =
            arrays_.emplace_back(Array{kind.items, std::vector<std::uint32_t>(kind.pieces * kind.items), {}});
        for (std::uint32_t start = 0; start < std::min(period, array.data.size()); ++start) {
            array.expected.push_back(hashed(start, kind.links * kind.rounds));
        }
    }
}

void Hashes::reset() {
    for (Array& array : arrays_) {
        for (std::size_t first = 0; first < array.data.size(); first += period) {
            std::iota(&array.data[first], &array.data[first] + std::min(period, array.data.size() - first), 0U);
        }
    }
}

bool Hashes::solved() const {
    for (const Array& array : arrays_) {
        for (std::size_t first = 0; first < array.data.size(); first += period) {
            const std::size_t count = std::min(period, array.data.size() - first);
            if (!std::equal(&array.data[first], &array.data[first] + count, array.expected.begin())) return false;
        }
    }
    return true;
}

std::span<std::uint32_t> Hashes::piece(std::size_t kind, std::size_t index) {
    Array& array = arrays_[kind];
    return std::span(array.data).subspan(index * array.piece_items, array.piece_items);
}

} // namespace bench
