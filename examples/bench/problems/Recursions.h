#pragma once

#include "Harness.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>

// Recursions with no cut-off, in which every branch but the last is a task.
//
// A runtime gives a `Fork`, whose `both(a, b)` calls two functions side by side, and whose `each(n, f)` calls `f(0)`
// to `f(n - 1)` so. Both return when all have. `n` is from 1 to `most_branches`.

namespace bench {

inline constexpr unsigned most_branches = 16;

class Recursion : public Problem {
public:
    enum class Kind : std::uint8_t { fibonacci, queens, unbalanced };

    /// `size` is the argument, the side of the board, or the tree's weight.
    Recursion(Kind kind, unsigned size) : kind_(kind), size_(size) {
        Serial serial;
        run(serial);
        expected_ = result_;
        tasks_ = serial.tasks;
    }

    void reset() override { result_ = 0; }
    [[nodiscard]] bool solved() const override { return result_ == expected_; }
    [[nodiscard]] std::size_t tasks() const { return tasks_; }

    template <class Fork>
    void run(Fork& fork) {
        result_ = kind_ == Kind::fibonacci ? fibonacci(fork, size_)
                  : kind_ == Kind::queens  ? queens(fork, {(1U << size_) - 1, 0, 0})
                                           : unbalanced(fork, size_, 1);
    }

private:
    struct Serial {
        void both(const auto& first, const auto& second) { ++tasks, first(), second(); }
        void each(unsigned count, const auto& branch) {
            tasks += count - 1;
            for (unsigned i = 0; i < count; ++i) branch(i);
        }

        std::size_t tasks = 0;
    };

    /// For the next row, as bits: the columns that are free, and those that each diagonal attacks.
    struct Board {
        unsigned free;
        unsigned left;
        unsigned right;
    };

    template <class Fork, class Branch>
    static std::uint64_t sum_of(Fork& fork, unsigned count, const Branch& branch) {
        std::array<std::uint64_t, most_branches> parts{};
        fork.each(count, [&](unsigned i) { parts[i] = branch(i); });
        return std::accumulate(parts.begin(), parts.begin() + count, std::uint64_t{0});
    }

    template <class Fork>
    static std::uint64_t fibonacci(Fork& fork, unsigned n) {
        if (n < 2) return n;
        std::uint64_t a = 0;
        std::uint64_t b = 0;
        fork.both([&] { a = fibonacci(fork, n - 1); }, [&] { b = fibonacci(fork, n - 2); });
        return a + b;
    }

    template <class Fork>
    static std::uint64_t queens(Fork& fork, Board board) {
        const unsigned safe = board.free & ~(board.left | board.right);
        if (safe == 0) return board.free == 0 ? 1 : 0;
        return sum_of(fork, std::popcount(safe), [&](unsigned i) -> std::uint64_t {
            unsigned rest = safe;
            for (; i != 0; --i) rest &= rest - 1;
            const unsigned queen = rest & -rest;
            return queens(fork, {board.free & ~queen, (board.left | queen) << 1U, (board.right | queen) >> 1U});
        });
    }

    /// A node has two to eight branches. One of them, by chance, has three quarters of its weight.
    template <class Fork>
    static std::uint64_t unbalanced(Fork& fork, unsigned weight, std::uint64_t seed) {
        const std::uint64_t chance = (seed * 0x9e3779b97f4a7c15U) >> 32U;
        if (weight < 2) return chance;
        const auto count = static_cast<unsigned>(2 + chance % 7);
        return sum_of(fork, count, [&](unsigned i) -> std::uint64_t {
            const bool is_heavy = i == (chance >> 8U) % count;
            return unbalanced(fork, is_heavy ? weight * 3 / 4 : weight / 4 / (count - 1), chance * most_branches + i);
        });
    }

    Kind kind_;
    unsigned size_;
    std::uint64_t result_ = 0;
    std::uint64_t expected_ = 0;
    std::size_t tasks_ = 0;
};

} // namespace bench
