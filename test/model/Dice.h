#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace ceria::model {

class Dice {
public:
    explicit Dice(std::uint64_t seed) : random_(seed) {}

    std::size_t below(std::size_t limit) { return random_() % limit; }
    /// Never, for odds of 0.
    bool one_in(std::size_t odds) { return odds != 0 && below(odds) == 0; }
    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }
    template <class T>
    T one_of(const std::vector<T>& choices) {
        return choices[below(choices.size())];
    }
    /// Mostly one of the last three.
    template <class T>
    T late(const std::vector<T>& items) {
        return items[items.size() - 1 - below(std::min<std::size_t>(items.size(), one_in(4) ? 100 : 3))];
    }
    /// Odds for a feature: off in half of the programs, and otherwise up to three times as rare as given.
    std::size_t odds(std::size_t least) { return one_in(2) ? 0 : least * (1 + below(3)); }

private:
    std::mt19937_64 random_;
};

} // namespace ceria::model
