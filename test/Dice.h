#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <random>
#include <string>
#include <vector>

namespace ceria::test {

/// Seeded choices that are the same with every standard library.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : engine_(seed) {}

    std::size_t below(std::size_t bound) { return engine_() % bound; }
    /// Never, for a count of 0.
    bool one_in(std::size_t count) { return count != 0 && below(count) == 0; }
    /// Odds for a feature: 0 half of the time, and otherwise up to three times as rare as given.
    std::size_t odds(std::size_t least) { return one_in(2) ? 0 : least * (1 + below(3)); }
    std::uint32_t word() { return static_cast<std::uint32_t>(engine_()); }

    template <class Range>
    const auto& among(const Range& choices) {
        return std::data(choices)[below(std::size(choices))];
    }
    template <class T>
    T pick(std::initializer_list<T> choices) {
        return among(choices);
    }
    /// Mostly one of the last three.
    template <class T>
    T late(const std::vector<T>& items) {
        return items[items.size() - 1 - below(std::min<std::size_t>(items.size(), one_in(4) ? 100 : 3))];
    }

private:
    std::mt19937_64 engine_;
};

/// The number in an environment variable that picks a seed or lengthens a test.
inline std::uint64_t number_from(const char* variable, std::uint64_t usual) {
    const char* const text = std::getenv(variable); // NOLINT(concurrency-mt-unsafe): no other thread sets one
    return text == nullptr || *text == '\0' ? usual : std::stoull(text);
}

} // namespace ceria::test
