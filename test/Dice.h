#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <random>
#include <string>

namespace ceria::test {

/// Seeded choices that are the same with every standard library.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : engine_(seed) {}

    std::size_t below(std::size_t bound) { return engine_() % bound; }
    bool one_in(std::size_t count) { return below(count) == 0; }
    std::uint32_t word() { return static_cast<std::uint32_t>(engine_()); }

    template <class Range>
    const auto& among(const Range& choices) {
        return std::data(choices)[below(std::size(choices))];
    }
    template <class T>
    T pick(std::initializer_list<T> choices) {
        return among(choices);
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
